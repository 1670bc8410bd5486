# This is for vdn, and qmix and iql take it too. One preset serves every map.
fast:
  steps: 2e6
  reports: 5
  eval_games: 1000
  net: equivariant
  width: 96
  row_width: 32
  memory_width: 0
  digest: true
  hidden: [128, 128]
  layer_norm: true
  games: 128
  rollout_length: 16
  gradient_steps: 4
  batch_size: 128
  capacity: 16384
  warmup: 1024
  priority_exponent: 0
  target_rate: 0.05
  epsilon: 0.1
  epsilon_alpha: 1
  epsilon_boost: 0.9
  boost_end: 0.1
  optimizer: muon
  lr: 3e-3
  hidden=* or layer_norm=* or linear_width=* or head_width=* or head_gain=*: {net: mlp}
  memory=gru: {net: mlp, memory_width: 32}
  noisy=* or atoms=*: {net: mlp}
  net=*: {digest: false}
  net=mlp or net=lstm or net=ffwd or net=equivariant: {digest: true}
  env.observation_type=conic or digest=false: {net: mlp, digest: false}

gpu:
  extends: fast
  steps: 2e7
  report_games: 1000
  precision: bf16
  width: 256
  row_width: 64
  hidden: [256, 256]
  games: 1024
  batch_size: 1024
  capacity: 131072
  warmup: 8192
  hidden=* or layer_norm=* or linear_width=* or head_width=* or head_gain=*: {net: mlp}
  memory=gru: {net: mlp, memory_width: 32}
  noisy=* or atoms=*: {net: mlp}
  net=*: {digest: false}
  net=mlp or net=lstm or net=ffwd or net=equivariant: {digest: true}
  env.observation_type=conic or digest=false: {net: mlp, digest: false}
