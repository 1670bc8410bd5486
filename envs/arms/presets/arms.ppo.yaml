# Self-play partners: each seed settles on a convention of its own.
fast:
  steps: 76800
  devices: 1
  reports: 2
  eval_games: 1000
  hidden: [30, 30]
  games: 256
  rollout_length: 1
  lr: 3e-3
  lr_end: 1
  entropy: 0.03

gpu: {extends: fast}
