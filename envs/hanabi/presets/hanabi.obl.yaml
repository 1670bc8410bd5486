# The network has no memory, since a memory would have to be public. Level 1 needs none: the
# grounded belief follows from one observation. One draw is enough, as both the grounded belief and
# a learned one that builds on it keep to Hanabi's hints and counts.
fast:
  env.observation: digest
  steps: 1.6e7
  later_steps: 6e6
  belief_steps: 2e6
  reports: 10
  net: equivariant
  precision: auto
  width: 192
  row_width: 32
  memory_width: 0
  games: 256
  rollout_length: 32
  minibatch_size: 2048
  samples: 1
  q_lambda: 0.8
  gamma: 0.999
  optimizer: muon
  lr: 4e-3
  weight_decay: 0.03
  temperatures: [0.025]
  temperature_end: 0.4
  epsilon: 0
  epsilon_boost: 0.1
  fiction_epsilon: 0.15
  penalty_start: 0.05
  penalty_end: 0.3
  net=publ-lstm: {env.observation: v0+odds}  # The digest has no public part.
  # A short run gains from smaller batches.
  minutes<=3: &short {games: 128, minibatch_size: 1024, lr: 5e-3, penalty_end: 0.5}
  steps<=4e6: *short

gpu:
  extends: fast
  precision: bf16
  steps: 1e9
  later_steps: 5e8
  belief_steps: 2e8
  report_games: 5000
  width: 512
  row_width: 128
  games: 2048
  minibatch_size: 16384
  lr: 2e-3
  net=publ-lstm: {env.observation: v0+odds}

# One level of arXiv:2103.04000: R2D2's paper preset with a public memory and one-step backups, for
# 1,500 epochs of 1,000 gradient steps.
paper:
  env.observation: v0
  env.random_start_player: true
  env.max_len: 80
  steps: 7.68e9
  reports: 1500
  report_games: 1000
  snapshot_every: 100
  stepping: all
  net: publ-lstm
  width: 512
  layers: 2
  samples: 10
  fiction_epsilon: 0
  replay: true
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
