fast:
  env.observation: digest
  steps: 3e6
  reports: 5
  eval_games: 1000
  net: equivariant
  precision: auto
  width: 128
  row_width: 32
  memory_width: 16
  slot_width: 8
  games: 64
  rollout_length: 32
  minibatch_size: 0
  optimizer: muon
  lr: 5e-3
  weight_decay: 0.03

gpu:
  extends: fast
  precision: bf16
  steps: 2e8
  report_games: 5000
  eval_games: 5000
  width: 512
  row_width: 128
  memory_width: 64
  slot_width: 16
  games: 1024
  lr: 2e-3

# The belief of arXiv:2103.04000: 500 epochs of 1,000 gradient steps, each on 128 sequences.
paper:
  env.observation: v0
  env.random_start_player: true
  env.max_len: 80
  steps: 2.56e9
  reports: 500
  report_games: 1000
  snapshot_every: 100
  stepping: all
  net: lstm
  width: 512
  layers: 2
  grounded: false
  games: 1600
  rollout_length: 80
  minibatch_size: 10240
  lr: 6.25e-5
  lr_end: 1
  adam_eps: 1.5e-5
  grad_clip: 5
  epsilon: 0.1
  epsilon_alpha: 7
