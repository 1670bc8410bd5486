# The digest reaches a score in a fraction of the steps that V0 needs. A softmax explores among the
# moves that are nearly best, where epsilon would mostly lose lives.
fast:
  env.observation: digest
  steps: 3e7
  reports: 10
  net: equivariant
  precision: auto
  width: 192
  row_width: 32
  memory_width: 16
  slot_width: 8
  privileged_width: 64
  games: 512
  rollout_length: 32
  gradient_steps: 4
  batch_size: 128
  capacity: 8192
  warmup: 1024
  gamma: 0.999
  optimizer: muon
  lr: 3e-3
  weight_decay: 0.03
  temperatures: [0.06]
  temperature_end: 0.2
  epsilon: 0.005
  epsilon_alpha: 1.5
  epsilon_boost: 0.05
  boost_end: 0.02
  penalty_start: 0.03
  penalty_end: 0.2
  net=publ-lstm: {env.observation: v0}  # The digest has no public part.
  # A step costs more with each player, and a short run gains from smaller batches.
  minutes<=3: &short
    games: 128
    batch_size: 32
    capacity: 4096
    warmup: 512
    temperature_end: 0.3
    penalty_start: 0.1
    penalty_end: 0.5
  steps<=6e6: *short
  env.players=3: {<<: *short, steps: 5e6}
  env.players=4: {<<: *short, steps: 4e6}
  env.players=5: {steps: 1.2e7, games: 256, batch_size: 64}
  # SAD shows a greedy move, and whoever chooses on the softmax starts from plain epsilon.
  sad=true: &epsilon {temperatures: [], temperature_end: 1, epsilon: 0.05, epsilon_boost: 0.3}
  boltzmann=*: *epsilon
  temperatures=[]: *epsilon

hour:
  extends: fast
  steps: 8e7
  reports: 20
  width: 256
  slot_width: 10
  privileged_width: 96
  lr: 2.5e-3
  penalty_start: 0.015
  penalty_end: 0.1
  sad=true: *epsilon
  boltzmann=*: *epsilon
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
  batch_size: 512
  capacity: 32768
  warmup: 4096
  lr: 2e-3
  net=publ-lstm: {env.observation: v0}
  sad=true: *epsilon
  boltzmann=*: *epsilon
  temperatures=[]: *epsilon

# The IQL recipe of arXiv:2103.04000. An update is 8 steps of 6,400 games and 10 gradient steps, so
# the actors' weights are 10 steps old at most, and about one sequence is trained for each one
# added. The 2 million gradient steps are 2,000 epochs, each with an evaluation.
paper:
  env.observation: v0
  env.random_start_player: true
  env.max_len: 80
  steps: 1.024e10
  reports: 2000
  report_games: 1000
  snapshot_every: 100
  method: iql
  stepping: all
  net: lstm
  width: 512
  layers: 2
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
  priority_mix: 0.9
  gamma: 0.999
  n_step: 3
  target_period: 2500
  target_rate: 1
  optimizer: adam
  lr: 6.25e-5
  lr_end: 1
  adam_eps: 1.5e-5
  grad_clip: 5
  epsilon: 0.1
  epsilon_alpha: 7
  levels: 80
  epsilon_per: seat
  epsilon_boost: 0

# The recipes of arXiv:1912.02288 and arXiv:2003.02979. Add aux_weight=0.25 for their "AUX".
paper-iql:
  extends: paper
  capacity: 131072

paper-vdn:
  extends: paper-iql
  method: vdn

paper-sad:
  extends: paper-vdn
  sad: true

paper-other-play:
  extends: paper-vdn
  other_play: true
