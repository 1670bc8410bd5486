# JaxMARL's own defaults are the options of its published runs. The network treats all enemies
# alike, and its memory finds those that have left its sight.
fast:
  steps: 3e6
  reports: 5
  eval_games: 1000
  net: equivariant
  width: 96
  row_width: 32
  memory_width: 32
  digest: true
  hidden: [128, 128]
  layer_norm: true
  games: 128
  rollout_length: 32
  epochs: 1
  minibatch_size: 2048
  gae_lambda: 0.9
  optimizer: muon
  lr: 3e-3
  entropy: 0.02
  greedy: true
  env.map=2s3z or env.scenario=2s3z: {steps: 1e6}
  # Three marines soon settle on a charge, which often kills both sides.
  env.map=3m or env.scenario=3m: {steps: 2.2e6, width: 64, memory_width: 16, entropy: 0.05}
  hidden=* or layer_norm=* or linear_width=* or head_width=* or memory=gru: {net: mlp}
  head_gain=* or activation=* or first_weights=* or env.action_type=continuous: {net: mlp}
  memory=none: {memory_width: 0}
  net=*: {digest: false}
  net=mlp or net=lstm or net=ffwd or net=equivariant: {digest: true}
  env.observation_type=conic or digest=false: {net: mlp, digest: false}

gpu:
  extends: fast
  steps: 5e7
  report_games: 1000
  precision: bf16
  width: 256
  row_width: 64
  memory_width: 64
  hidden: [256, 256]
  games: 1024
  minibatch_size: 16384
  hidden=* or layer_norm=* or linear_width=* or head_width=* or memory=gru: {net: mlp}
  head_gain=* or activation=* or first_weights=* or env.action_type=continuous: {net: mlp}
  memory=none: {memory_width: 0}
  net=*: {digest: false}
  net=mlp or net=lstm or net=ffwd or net=equivariant: {digest: true}
  env.observation_type=conic or digest=false: {net: mlp, digest: false}

# JaxMARL's recurrent IPPO, from its baselines/IPPO/config/ippo_rnn_smax.yaml and the script beside
# it. docs/benchmarks.md lists what our keys cannot express.
peer:
  steps: 1e7
  reports: 10
  eval_games: 1000
  hidden: [128]
  memory: gru
  memory_width: 128
  head_width: 128
  games: 128
  rollout_length: 128
  epochs: 4
  minibatch_size: 20480  # A quarter of five allies' steps.
  clip: 0.05
  value_clip: 0.05
  value_weight: 0.25  # Its 0.5 weighs half the squared error.
  entropy_end: 1
  lr: 4e-3
  lr_end: 0
  adam_eps: 1e-5
  grad_clip: 0.25
  env.map=3m or env.scenario=3m: {minibatch_size: 12288}
