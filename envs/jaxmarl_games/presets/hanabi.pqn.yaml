fast:
  games: 256
  rollout_length: 32
  minibatch_size: 2048

# JaxMARL's PQN-VDN, from its baselines/QLearning/config/alg/pqn_vdn_ff_hanabi.yaml. Epsilon falls
# from 0.01 to 0.001. docs/benchmarks.md lists what our keys cannot express.
peer:
  steps: 1e10
  reports: 5
  method: vdn
  hidden: [512, 512, 512]
  layer_norm: true
  dueling: true
  games: 1024
  rollout_length: 1
  epochs: 1
  minibatch_size: 0
  q_lambda: 0
  gamma: 0.99
  lr: 3e-4
  lr_end: 1
  grad_clip: 0.25  # Its 0.5 is for the squared error, and our loss is half of that.
  epsilon: 0.001
  epsilon_alpha: 0
  epsilon_boost: 0.009
  boost_end: 0.1
