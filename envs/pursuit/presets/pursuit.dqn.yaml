# A greedy policy can walk in circles, so its score swings from report to report, and most of all
# once epsilon or the rate nears 0.
fast:
  steps: 8e6
  reports: 20
  eval_games: 1000
  stagger: true
  hidden: [96, 64]
  layer_norm: true
  games: 64
  rollout_length: 16
  gradient_steps: 8
  batch_size: 1024
  capacity: 32768
  warmup: 16384
  gamma: 0.99
  reward_scale: 0.5
  huber_delta: 10
  target_rate: 0.2
  optimizer: muon
  lr: 3e-3
  weight_decay: 0.05
  priority_exponent: 0
  epsilon: 0.02
  boost_end: 0.8
  epsilon_boost: 0.05
  lr_end: 0.02
  keep: best

gpu:
  extends: fast
  precision: bf16
  steps: 5e7
  report_games: 1000
  hidden: [256, 256]
  games: 1024
  batch_size: 16384
  capacity: 2000000
  warmup: 262144

# The settings of the parameter-sharing study. Epsilon falls over 10,000 steps.
paper:
  steps: 3.006e7
  eval_games: 1000
  input_scale: 1
  head_gain: 1
  sizes_per_seat: true
  linear_width: 256
  head_width: 256
  batch_size: 512
  capacity: 100000
  warmup: 8000
  priority_exponent: 0.6
  importance_exponent: 0.4
  importance_scale: buffer
  target_rate: 1
  lr: 5e-4
  lr_end: 1
  grad_clip: 40
  clip_each: true
  hidden: [400, 300]
  games: 64
  rollout_length: 20
  gradient_steps: 1
  epsilons: [0.02]
  epsilon_boost: 0.98
  boost_end: 3.327e-4
