fast:
  games: 256
  rollout_length: 32
  minibatch_size: 2048

# The sizes of JaxMARL's baseline: three layers of 512, and 1,024 games. Its package does not hold
# that file, so the rest is our choice in its manner: VDN, and a gradient step after every move.
peer:
  steps: 1e10
  reports: 5
  method: vdn
  hidden: [512, 512, 512]
  layer_norm: true
  dueling: true
  games: 1024
  rollout_length: 1
  minibatch_size: 0
  q_lambda: 0
  gamma: 0.99
  lr: 3e-4
  lr_end: 1
  grad_clip: 0.5
  epsilon: 0.001
  epsilon_alpha: 0
  epsilon_boost: 0.009
  boost_end: 0.1
