fast:
  env.observation: digest
  steps: 1e7
  reports: 10
  net: equivariant
  precision: auto
  width: 192
  row_width: 32
  memory_width: 32
  slot_width: 8
  privileged_width: 64
  games: 128
  rollout_length: 16
  gradient_steps: 2
  batch_size: 64
  capacity: 4096
  warmup: 512
  gamma: 0.999
  target_rate: 0.05
  optimizer: muon
  lr: 3e-3
  weight_decay: 0.03
  temperatures: [0.06]
  temperature_end: 0.3
  epsilon: 0.005
  epsilon_alpha: 1.5
  epsilon_boost: 0.05
  penalty_start: 0.1
  penalty_end: 0.5
  net=publ-lstm: {env.observation: v0}  # The digest has no public part.
  boltzmann=*: &epsilon {temperatures: [], temperature_end: 1, epsilon: 0.05, epsilon_boost: 0.3}
  temperatures=[]: *epsilon

gpu:
  extends: fast
  precision: bf16
  steps: 5e8
  report_games: 5000
  width: 512
  row_width: 128
  memory_width: 64
  slot_width: 16
  privileged_width: 128
  games: 2048
  gradient_steps: 4
  batch_size: 512
  capacity: 32768
  warmup: 4096
  lr: 2e-3
  net=publ-lstm: {env.observation: v0}
  boltzmann=*: *epsilon
  temperatures=[]: *epsilon

# The k-level recipe of arXiv:2103.04000, for one level: 3,000 epochs. Add levels=4 for all.
paper:
  env.observation: v0
  env.random_start_player: true
  env.max_len: 80
  steps: 1.536e10
  reports: 3000
  report_games: 1000
  snapshot_every: 100
  seat: 0
  stepping: all
  net: publ-lstm
  width: 512
  layers: 2
  aux_weight: 0.25
  games: 6400
  rollout_length: 8
  gradient_steps: 10
  batch_size: 128
  sequences: episodes
  capacity: 100000
  warmup: 10000
  initial_priority: td
  priority_exponent: 0.9
  importance_exponent: 0.6
  gamma: 0.999
  target_period: 2500
  target_rate: 1
  lr: 6.25e-5
  lr_end: 1
  adam_eps: 1.5e-5
  grad_clip: 5
  epsilon: 0.1
  epsilon_alpha: 7
  epsilon_per: seat
  epsilon_boost: 0
