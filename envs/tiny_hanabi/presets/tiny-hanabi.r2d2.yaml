# The payoffs are far apart, so a squared loss keeps values at their means.
fast:
  steps: 1e5
  reports: 10
  net: ffwd
  width: 32
  rollout_length: 4
  batch_size: 64
  n_step: 1
  gamma: 1
  huber_delta: 100
  priority_exponent: 0
  target_rate: 0.1
  lr: 5e-3
  epsilons: [0.05]
  epsilon_boost: 0.95
  boost_end: 0.5

gpu:
  extends: fast
