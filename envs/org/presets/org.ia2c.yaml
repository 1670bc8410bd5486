# An update is one whole game of each of the 10: 30 moves, and a step that shows the last
# observation. So 1,000 updates are 310,000 steps. They are too small to share between cores.
fast:
  steps: 3.1e5
  devices: 1
  reports: 10
  eval_games: 1000
  hidden: [32, 32]
  first_weights: uniform
  head_gain: 1
  games: 10
  rollout_length: 31
  gamma: 0.9
  lr: 1e-3
  critic_lr: 1e-2
  lr_end: 1
  grad_clip: 1e30
  entropy: 0.01

gpu:
  extends: fast
  games: 1024
  steps: 31744000

# The original program, faults included: 5,000 updates.
paper:
  extends: fast
  steps: 1.55e6
  reports: 5
  snapshot_every: 0
  hidden: [6, 6]
  lr: 1e-4
  critic_lr: 2e-4
  entropy: 0.001
  models: random
  corrupt: false
  prediction: forecast
  round_belief: true
  fit_at: "true"
  residual: true
  accumulate: true
  baseline: taken
  final_observation: reset
