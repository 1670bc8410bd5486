fast:
  env.observation: v0
  steps: 22421504
  reports: 10
  net: equivariant
  width: 160
  row_width: 48
  memory_width: 32
  games: 256
  rollout_length: 32
  minibatch_size: 2048
  gamma: 0.999
  optimizer: muon
  lr: 3e-3
  weight_decay: 0.03
  penalty_start: 0.1
  penalty_end: 0.5
  dueling: true
  huber_delta: 1
  q_lambda: 0.8
  epsilon: 0.03
  epsilon_alpha: 1.2

gpu:
  extends: fast
  precision: bf16
  steps: 5e8
  report_games: 5000
  width: 512
  row_width: 128
  memory_width: 64
  games: 2048
  minibatch_size: 16384
  lr: 2e-3
