# The equivariant network has no favourite direction, so it hunts along every wall and catches all.
# Its packs grow and shrink from report to report, hence keep. A plain one settles on one edge.
fast:
  steps: 6e6
  reports: 16
  keep: best
  eval_games: 1000
  stagger: true
  net: equivariant
  precision: auto
  width: 64
  row_width: 64
  memory_width: 0
  hidden: [128, 64]
  games: 64
  rollout_length: 32
  epochs: 1
  minibatch_size: 2048
  reward_scale: 0.3
  gae_lambda: 0.9
  optimizer: muon
  lr: 5e-3
  weight_decay: 0.03
  entropy: 0.02
  entropy_end: 0.1
  hidden=* or layer_norm=* or linear_width=* or head_width=*: {net: mlp}
  head_gain=* or activation=* or first_weights=*: {net: mlp}
  memory=gru: {net: mlp, memory_width: 32}

plain:
  steps: 1.2e7
  reports: 10
  eval_games: 1000
  stagger: true
  hidden: [128, 64]
  games: 128
  rollout_length: 32
  epochs: 1
  minibatch_size: 4096
  reward_scale: 0.3
  gae_lambda: 0.95
  entropy_end: 0.1
  optimizer: muon
  lr: 4e-3
  weight_decay: 0.01
  entropy: 0.015

gpu:
  extends: fast
  steps: 2e8
  report_games: 1000
  precision: bf16
  width: 256
  row_width: 128
  hidden: [256, 256]
  games: 2048
  minibatch_size: 32768
  hidden=* or layer_norm=* or linear_width=* or head_width=*: {net: mlp}
  head_gain=* or activation=* or first_weights=*: {net: mlp}
  memory=gru: {net: mlp, memory_width: 32}

# The settings of the parameter-sharing study, whose 60,000 episodes are these steps.
paper:
  steps: 3.006e7
  eval_games: 1000
  hidden: [400, 300]
  input_scale: 1
  head_gain: 1
  sizes_per_seat: true
  games: 64
  rollout_length: 100
  sign_rewards: true
  epochs: 10
  minibatch_size: 500
  lr: 5e-5
  lr_end: 1
  grad_clip: 1e30
  gae_lambda: 0.95
  clip: 0.1
  kl_weight: 0.5
  kl_target: 0.01
  value_weight: 1
  value_clip: 10
  entropy: 0.01
  entropy_end: 1
