fast:
  steps: 2.56e5
  devices: 1
  reports: 5
  eval_games: 1000
  width: 64
  games: 64
  rollout_length: 5
  minibatch_size: 80

gpu: {extends: paper}
paper: {extends: fast, steps: 6.4e5, width: 500}
low-dim: {extends: fast, latent_width: 10}
early-stop: {extends: fast, variant: baseline, steps: 1.28e5}
