# The general defaults.
fast: {}

# JaxMARL's feed-forward IPPO, from its baselines/IPPO/config/ippo_ff_hanabi.yaml and the script
# beside it. docs/benchmarks.md lists what our keys cannot express.
peer:
  steps: 1e10
  reports: 5
  stepping: all
  hidden: [512]
  head_width: 512
  games: 1024
  rollout_length: 128
  epochs: 4
  minibatch_size: 65536  # A quarter of both seats' steps.
  gamma: 0.99
  gae_lambda: 0.95
  clip: 0.2
  value_clip: 0.2
  value_weight: 0.25  # Its 0.5 weighs half the squared error.
  entropy: 0.01
  entropy_end: 1
  lr: 5e-4
  lr_end: 1
  adam_eps: 1e-5
  grad_clip: 0.5
