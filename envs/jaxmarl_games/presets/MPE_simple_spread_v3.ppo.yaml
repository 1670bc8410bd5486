fast:
  steps: 1.5e6
  reports: 10
  eval_games: 1000
  hidden: [64, 64]
  games: 128
  rollout_length: 27
  epochs: 2
  minibatch_size: 2592
  gamma: 0.95
  reward_scale: 0.2
  optimizer: muon
  lr: 5e-3

gpu:
  extends: fast
  steps: 5e7
  games: 2048
  minibatch_size: 41472
  precision: bf16
