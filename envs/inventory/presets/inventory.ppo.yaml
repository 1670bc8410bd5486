# One node's order moves the team's reward little beside the noise of demand. So returns bootstrap
# early, and the entropy bonus keeps the levels' spread wide. Returns are not bootstrapped early in
# the reference model, which hides much of its state from any critic, or in a season, where an order
# is paid for long before it sells.
fast:
  env.net_of_demand: true
  steps: 2e6
  reports: 10
  calibrate: true
  seat_ids: true
  team_reward: true
  greedy: true
  critic: central
  standardize_values: true
  hidden: [48, 32]
  critic_hidden: [64, 64]
  graph_hidden: [32, 16]
  games: 128
  rollout_length: 25
  stagger: true
  epochs: 1
  minibatch_size: 2400
  gamma: 0.97
  gae_lambda: 0.8
  entropy: 0.012
  entropy_end: 0
  optimizer: muon
  lr: 6e-3
  # An order takes longer to sell in a deep network, and each node's part of the reward is too
  # small to hold the spread against the usual bonus.
  env.network=24:
    steps: 4e6
    games: 256
    rollout_length: 50
    minibatch_size: 9600
    gamma: 0.98
    gae_lambda: 0.95
    entropy: 0.003
    entropy_end: 0.3
    lr: 8e-3
  env.model=reference: &terminal {gae_lambda: 1, entropy: 0.02, steps: 3e6}
  env.ending=season: *terminal

gpu:
  extends: fast
  precision: bf16
  steps: 2e8
  report_games: 5000
  hidden: [128, 128]
  critic_hidden: [256, 256]
  graph_hidden: [64, 64]
  games: 4096
  minibatch_size: 131072
  lr: 3e-3
  env.model=reference: &late {gae_lambda: 1, entropy: 0.02}
  env.ending=season: *late

# The settings of arXiv:2410.18631: 60 iterations of 80 episodes. The cap keeps any critic from
# learning.
paper:
  env.model: reference
  steps: 2.4e5
  reports: 6
  eval_games: 1000
  sharing: independent
  sizes_per_seat: true
  critic_actions: true
  graph_edges: forward
  hidden: [256, 256]
  critic_hidden: [256, 256]
  activation: tanh
  first_weights: unit
  head_gain: 0.01
  first_std: 1
  games: 80
  rollout_length: 50
  epochs: 30
  minibatch_size: 128
  lr: 5e-5
  lr_end: 1
  grad_clip: 1e30
  gae_lambda: 1
  clip: 0.3
  kl_weight: 0.2
  value_weight: 1
  value_cap: 10
  entropy: 0
