# 200 updates, each of 92 whole games with each of three partners.
fast:
  steps: 331200
  devices: 1
  reports: 5
  seat: 0
  width: 80
  games: 92
  rollout_length: 3
  minibatch_size: 69

gpu: {extends: fast}
paper: {extends: fast, steps: 993600, transfer_updates: [60, 300]}
low-dim: {extends: fast, latent_width: 20}
early-stop: {extends: fast, variant: baseline, steps: 231840}
