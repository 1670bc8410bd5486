# While entropy is high, no arbitrary choice between equal conventions can take hold, so separate
# seeds grow into much the same policy (arXiv:2511.22581).
fast:
  env.observation: digest
  steps: 3.2e7
  reports: 10
  net: equivariant
  precision: auto
  width: 192
  row_width: 32
  memory_width: 0
  slot_width: 8
  privileged_width: 64
  games: 512
  rollout_length: 32
  minibatch_size: 4096
  gamma: 0.999
  optimizer: muon
  lr: 3e-3
  weight_decay: 0.03
  penalty_start: 0.03
  penalty_end: 0.2
  epochs: 1
  gae_lambda: 0.9
  entropy: 0.14
  entropy_end: 0.143
  value_weight: 0.25
  greedy: true
  net=publ-lstm: {env.observation: v0}  # The digest has no public part.
  # A step costs more with each player. These runs are shorter, so they learn at a higher rate.
  env.players=3: &more {steps: 2.1e7, lr: 4e-3, entropy: 0.12, penalty_end: 0.25}
  env.players=4: {<<: *more, steps: 2.7e7, entropy: 0.1}
  env.players=5: {<<: *more, steps: 2.2e7, entropy: 0.1}
  algorithm=fcp: {population_steps: 3e6, steps: 1.2e7, games: 256, minibatch_size: 2048, lr: 5e-3}
  # A short run ends before a memory or a better value pays for its time. It needs more and longer
  # gradient steps, and less noise in them.
  minutes<=5: &short
    width: 160
    slot_width: 0
    privileged_width: 0
    games: 256
    minibatch_size: 2048
    lr: 6e-3
    gae_lambda: 0.85
    entropy: 0.12
    entropy_end: 0.2
    penalty_start: 0.1
    penalty_end: 0.5
  steps<=8e6: *short

hour:
  extends: fast
  steps: 9e7
  reports: 20
  width: 256
  slot_width: 10
  privileged_width: 96
  games: 1024
  minibatch_size: 8192
  gae_lambda: 0.88
  entropy: 0.12
  entropy_end: 0.125
  penalty_start: 0.015
  penalty_end: 0.1

gpu:
  extends: fast
  precision: bf16
  steps: 5e8
  report_games: 5000
  width: 512
  row_width: 128
  slot_width: 16
  privileged_width: 128
  games: 2048
  minibatch_size: 16384
  lr: 2e-3
  net=publ-lstm: {env.observation: v0}

# The default plays as well with strangers as any recipe that we have.
crossplay:
  extends: fast
