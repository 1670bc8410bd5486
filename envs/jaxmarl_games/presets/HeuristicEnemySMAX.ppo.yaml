# One preset serves every map. JaxMARL's own defaults are the options of its published runs.
fast:
  steps: 2e6
  reports: 10
  eval_games: 1000
  hidden: [128, 128]
  layer_norm: true
  games: 128
  rollout_length: 32
  epochs: 2
  minibatch_size: 4096
  gae_lambda: 0.9
  optimizer: muon
  lr: 3e-3
  entropy: 0.02
  greedy: true

gpu:
  extends: fast
  steps: 5e7
  report_games: 1000
  precision: bf16
  hidden: [256, 256]
  games: 1024
  minibatch_size: 32768
