fast:
  env.observation: v0
  steps: 4e6
  reports: 10
  net: equivariant
  width: 192
  row_width: 64
  memory_width: 32
  games: 64
  rollout_length: 32
  minibatch_size: 0
  optimizer: muon
  lr: 5e-3
  weight_decay: 0.1
