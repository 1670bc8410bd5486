fast:
  env.observation: v0
  steps: 5e6
  net: equivariant
  width: 96
  row_width: 48
  memory_width: 16
  games: 256
  rollout_length: 16
  gradient_steps: 4
  batch_size: 64
  capacity: 8192
  warmup: 512
  optimizer: muon
  lr: 3e-3
  epsilon: 0.05
  epsilon_alpha: 1
  penalty_start: 0.2
  penalty_end: 0.7

gpu:
  extends: fast
  precision: bf16
  steps: 1e8
  width: 256
  row_width: 96
  games: 4096
  batch_size: 1024
  capacity: 131072
  warmup: 8192
  lr: 2e-3
