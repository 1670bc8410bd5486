# This serves every layout of both versions. Games are long and alike, so a report plays only a few.
# Until the first soup, standardised advantages would be mostly noise, which the policy would learn.
fast:
  steps: 4e6
  reports: 10
  report_games: 32
  eval_games: 1000
  digest: true
  hidden: [64, 64]
  layer_norm: true
  games: 128
  rollout_length: 32
  stagger: true
  epochs: 1
  minibatch_size: 1024
  team_reward: true
  shaping_end: 1
  gae_lambda: 0.97
  standardize: false
  value_weight: 0.03
  optimizer: muon
  lr: 3e-3
  lr_end: 0.1
  weight_decay: 0.05
  entropy: 0.15
  entropy_end: 0.3
  algorithm=fcp: {population_steps: 2e6, steps: 1.5e7}
  net=*: {digest: false}
  net=mlp or net=lstm or net=ffwd: {digest: true}
  env=jaxmarl:overcooked_v2: {digest: false}

gpu:
  extends: fast
  steps: 5e7
  report_games: 250
  precision: bf16
  hidden: [256, 256]
  games: 1024
  minibatch_size: 8192
  algorithm=fcp: {population_steps: 1.5e7, steps: 1e8}
  net=*: {digest: false}
  net=mlp or net=lstm or net=ffwd: {digest: true}
  env=jaxmarl:overcooked_v2: {digest: false}

# JaxMARL's IPPO for the first Overcooked, from its baselines/IPPO/config/ippo_cnn_overcooked.yaml
# and the script beside it. docs/benchmarks.md lists what our keys cannot express.
peer:
  steps: 5e6
  reports: 10
  report_games: 32
  eval_games: 1000
  net: cnn
  channels: [32, 32, 32]
  kernel_size: [5, 3, 3]
  hidden: [64]
  head_width: 64
  games: 64
  rollout_length: 256
  epochs: 4
  minibatch_size: 2048  # A sixteenth of both seats' steps.
  shaping_end: 0.5
  value_clip: 0.2
  value_weight: 0.25  # Its 0.5 weighs half the squared error.
  entropy_end: 1
  lr: 5e-4
  lr_end: 0
  adam_eps: 1e-5
  grad_clip: 0.5
