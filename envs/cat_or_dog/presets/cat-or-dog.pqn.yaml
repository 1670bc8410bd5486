# A softmax lets a chance leaning grow into a light code, before the barrier is found.
fast:
  steps: 1e5
  reports: 10
  hidden: [32]
  rollout_length: 4
  gamma: 1
  huber_delta: 100
  lr: 1e-2
  temperatures: [3]
  epsilon: 0
  epsilon_boost: 0

gpu:
  extends: fast
