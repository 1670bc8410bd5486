# The general defaults, with atoms that span Hanabi's returns.
fast:
  value_min: -25
  value_max: 25

gpu:
  extends: fast
  precision: bf16
  steps: 5e7
  report_games: 5000
  hidden: [512, 512]
  games: 1024
  batch_size: 4096
  capacity: 1000000
  warmup: 32768
