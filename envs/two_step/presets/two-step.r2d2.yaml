# The known values are least-squares fits to uniform play: so epsilon 1, uniform replay, a squared
# loss, and one-step returns, which do not take the exploring partner's payoff for the greedy one.
fast:
  steps: 5e4
  reports: 10
  net: ffwd
  width: 32
  rollout_length: 4
  capacity: 16384
  batch_size: 64
  n_step: 1
  gamma: 1
  huber_delta: 100
  priority_exponent: 0
  target_rate: 0.1
  lr: 5e-3
  epsilons: [1]

gpu:
  extends: fast
