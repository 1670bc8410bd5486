fast:
  env.observation: digest
  steps: 4e6
  reports: 10
  net: equivariant
  precision: auto
  width: 192
  row_width: 32
  memory_width: 32
  slot_width: 8
  games: 64
  rollout_length: 32
  minibatch_size: 0
  optimizer: muon
  lr: 5e-3
  weight_decay: 0.1
  net=publ-lstm: {env.observation: v0}  # The digest has no public part.

gpu:
  extends: fast
  precision: bf16
  report_games: 1000
  steps: 2e7
  width: 384
  row_width: 128
  memory_width: 64
  slot_width: 16
  games: 256
  net=publ-lstm: {env.observation: v0}

# The clone of arXiv:2103.04000: batches of 128 sequences, with every seat on every turn.
paper:
  env.observation: v0
  steps: 5.12e7
  stepping: all
  net: lstm
  width: 512
  layers: 1
  games: 64
  rollout_length: 80
  minibatch_size: 0
  lr: 1e-3
  lr_end: 1
  grad_clip: 5
