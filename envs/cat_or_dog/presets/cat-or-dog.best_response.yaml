# The payoffs are far apart, so a squared loss keeps values at their means. Bailing out, for 1, is
# close to what a light earns beside a random partner, so the batches are large.
fast:
  steps: 4e5
  reports: 10
  net: ffwd
  width: 32
  rollout_length: 4
  batch_size: 128
  n_step: 1
  gamma: 1
  huber_delta: 100
  priority_exponent: 0
  target_rate: 0.1
  lr: 5e-3
  epsilons: [0.5]
  epsilon_boost: 0

gpu:
  extends: fast
