# Self-play partners: each seed settles on a convention of its own.
fast:
  steps: 3e5
  devices: 1
  reports: 2
  eval_games: 1000
  games: 64
  rollout_length: 16
  lr: 3e-3
  lr_end: 0.1

gpu: {extends: fast}
