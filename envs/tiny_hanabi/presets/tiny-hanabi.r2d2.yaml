# The opening is valued by the real reply (two steps), since the partner's own value does not know
# the first card. Play is a warm softmax, so even a weak opening says something of the card, and the
# best code grows from that. Under epsilon-greedy play, most seeds stay at the safe 8.
fast:
  steps: 1e5
  reports: 10
  net: ffwd
  width: 32
  rollout_length: 4
  batch_size: 64
  capacity: 1024
  n_step: 2
  gamma: 1
  huber_delta: 100
  priority_exponent: 0
  target_rate: 0.1
  lr: 1e-2
  temperatures: [3]
  epsilons: [0]
  epsilon_boost: 0

gpu:
  extends: fast
