# The opening is valued by the real reply (two steps), since the partner's own value does not know
# the first card. A small buffer and a high rate let a chance code take hold; averaged over much
# data, every code looks worse than the safe 8.
fast:
  steps: 1e5
  reports: 10
  net: ffwd
  width: 32
  rollout_length: 4
  batch_size: 64
  capacity: 256
  n_step: 2
  gamma: 1
  huber_delta: 100
  priority_exponent: 0
  target_rate: 0.1
  lr: 0.05
  epsilons: [0.05]
  epsilon_boost: 0.3
  boost_end: 0.5

gpu:
  extends: fast
