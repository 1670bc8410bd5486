fast:
  steps: 2.5e6
  reports: 10
  eval_games: 1000
  stagger: true
  hidden: [128, 64]
  games: 32
  rollout_length: 20
  reward_scale: 0.2
  standardize: true
  entropy_end: 0
  optimizer: muon
  lr: 3e-3

gpu:
  extends: fast
  precision: bf16
  steps: 1e8
  report_games: 1000
  hidden: [256, 256]
  games: 512

# The settings of the parameter-sharing study. The rate falls to 1e-12 at 20 million steps.
paper:
  steps: 3.006e7
  eval_games: 1000
  hidden: [400, 300]
  input_scale: 1
  head_gain: 1
  games: 64
  rollout_length: 20
  lr: 7e-4
  lr_end: 1.4286e-9
  lr_span: 0.6653
  reduction: sum
  grad_clip: 40
  value_weight: 0.25
  entropy: 0.01
  entropy_end: 1
