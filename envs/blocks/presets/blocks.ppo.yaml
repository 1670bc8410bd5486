# Self-play partners: each seed settles on a convention of its own.
fast:
  steps: 4e5
  devices: 1
  reports: 2
  eval_games: 1000
  games: 128
  rollout_length: 6
  reward_scale: 0.1
  lr: 3e-3
  lr_end: 0.3

gpu: {extends: fast}
