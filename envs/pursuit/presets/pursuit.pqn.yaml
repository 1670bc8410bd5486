# A greedy policy can walk in circles, so its score swings from report to report, and most of all
# once epsilon or the rate nears 0.
fast:
  steps: 2.5e6
  reports: 20
  eval_games: 1000
  stagger: true
  hidden: [96, 64]
  games: 128
  rollout_length: 16
  minibatch_size: 4096
  reward_scale: 0.5
  q_lambda: 0.5
  epsilon: 0.03
  epsilon_alpha: 0
  epsilon_boost: 0.9
  boost_end: 0.1
  optimizer: muon
  lr: 4e-3
  weight_decay: 0.05
  lr_end: 0.1
  keep: best

gpu:
  extends: fast
  precision: bf16
  steps: 1e8
  report_games: 1000
  hidden: [256, 256]
  games: 1024
  minibatch_size: 32768
