# The payoffs are far apart, so a squared loss keeps values at their means.
fast:
  steps: 2e5
  reports: 10
  hidden: [32]
  rollout_length: 8
  gamma: 1
  huber_delta: 100
  lr: 1e-2
  epsilons: [0.3]
  epsilon_boost: 0

gpu:
  extends: fast
