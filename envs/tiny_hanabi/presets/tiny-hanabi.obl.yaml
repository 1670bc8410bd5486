# A level learns from the moves that the one below makes only now and then. So play is a softmax,
# warm enough for a belief to see those moves, and has no epsilon, which would drown them.
fast:
  steps: 3e5
  reports: 10
  hidden: [32]
  rollout_length: 8
  gamma: 1
  huber_delta: 100
  lr: 1e-2
  temperatures: [0.8]
  epsilon: 0
  epsilon_boost: 0
  fiction_epsilon: 0.5

gpu:
  extends: fast
