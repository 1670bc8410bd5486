# This serves every layout of both versions. Games are long and alike, so a report plays only a few.
fast:
  steps: 2e6
  reports: 10
  report_games: 32
  eval_games: 1000
  hidden: [128, 128]
  layer_norm: true
  games: 128
  rollout_length: 32
  stagger: true
  epochs: 2
  minibatch_size: 4096
  reward_scale: 0.1
  shaping_end: 0.5
  gae_lambda: 0.9
  optimizer: muon
  lr: 3e-3
  entropy: 0.05
  algorithm=fcp: {population_steps: 1.5e6, steps: 1e7}

gpu:
  extends: fast
  steps: 5e7
  report_games: 250
  precision: bf16
  hidden: [256, 256]
  games: 1024
  minibatch_size: 32768
