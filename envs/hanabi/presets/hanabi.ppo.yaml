fast:
  env.observation: v0
  steps: 22102016
  reports: 10
  net: equivariant
  width: 160
  row_width: 48
  memory_width: 32
  games: 256
  rollout_length: 32
  minibatch_size: 2048
  gamma: 0.999
  optimizer: muon
  lr: 3e-3
  weight_decay: 0.03
  penalty_start: 0.1
  penalty_end: 0.5
  epochs: 1
  gae_lambda: 0.9
  entropy: 0.06
  value_weight: 0.25
  greedy: true

gpu:
  extends: fast
  precision: bf16
  steps: 5e8
  report_games: 5000
  width: 512
  row_width: 128
  memory_width: 64
  games: 2048
  minibatch_size: 16384
  lr: 2e-3

# For partners from other runs (arXiv:2511.22581). While entropy is high, no arbitrary choice
# between equal conventions can take hold, so separate seeds grow into much the same policy.
crossplay:
  extends: fast
  steps: 4.2e7
  memory_width: 0
  entropy: 0.15
  entropy_end: 0.25
