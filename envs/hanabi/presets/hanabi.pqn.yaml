# The recipe follows R2D2's, whose file gives the reasons.
fast:
  env.observation: digest
  steps: 1.2e7
  reports: 10
  net: equivariant
  precision: auto
  width: 192
  row_width: 32
  memory_width: 16
  slot_width: 8
  privileged_width: 64
  games: 256
  rollout_length: 32
  minibatch_size: 2048
  gamma: 0.999
  optimizer: muon
  lr: 3e-3
  weight_decay: 0.03
  penalty_start: 0.1
  penalty_end: 0.4
  dueling: true
  huber_delta: 1
  q_lambda: 0.7
  temperatures: [0.05]
  temperature_end: 0.25
  epsilon: 0.005
  epsilon_alpha: 1.2
  epsilon_boost: 0.05
  net=publ-lstm: {env.observation: v0}
  sad=true: &epsilon {temperatures: [], temperature_end: 1, epsilon: 0.03, epsilon_boost: 0.3}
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
  minibatch_size: 16384
  lr: 2e-3
  net=publ-lstm: {env.observation: v0}
  sad=true: *epsilon
  boltzmann=*: *epsilon
  temperatures=[]: *epsilon
