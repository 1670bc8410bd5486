fast:
  steps: 2e6
  reports: 10
  eval_games: 1000
  stagger: true
  hidden: [128, 64]
  games: 32
  rollout_length: 20
  gamma: 0.98
  reward_scale: 0.5
  optimizer: muon
  lr: 3e-3
  critic_lr: 3e-3
  entropy: 0.001

gpu:
  extends: fast
  precision: bf16
  steps: 1e8
  report_games: 1000
  hidden: [256, 256]
  games: 512
