# The paper's settings: 50 updates with four partners.
fast:
  steps: 12800
  devices: 1
  reports: 5
  seat: 0
  width: 30
  games: 64
  rollout_length: 1
  epochs: 20
  minibatch_size: 16
  adapt_updates: 15
  adapt_games: 16
  adapt_epochs: 50
  transfer_updates: [8, 24]

gpu: {extends: fast}
paper: {extends: fast}
low-dim: {extends: fast, latent_width: 5}
early-stop: {extends: fast, variant: baseline, steps: 7680}
