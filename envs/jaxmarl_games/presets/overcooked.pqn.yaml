# This serves every layout of both versions. Games are long and alike, so a report plays only a few.
# Without dueling and the short horizon, a seed often finds no soup on counter_circuit.
fast:
  steps: 4e6
  reports: 10
  report_games: 32
  eval_games: 1000
  method: vdn
  digest: true
  hidden: [64, 64]
  dueling: true
  gamma: 0.97
  games: 128
  rollout_length: 16
  stagger: true
  minibatch_size: 1024
  epsilon: 0.1
  shaping_end: 1
  q_lambda: 0.9
  epsilon_alpha: 0
  epsilon_boost: 0.95
  boost_end: 0.3
  optimizer: muon
  lr: 3e-3
  net=*: {digest: false}
  net=mlp or net=lstm or net=ffwd: {digest: true}
  env=jaxmarl:overcooked_v2: {digest: false}

gpu:
  extends: fast
  steps: 5e7
  report_games: 250
  precision: bf16
  hidden: [256, 256]
  games: 1024
  minibatch_size: 8192
  net=*: {digest: false}
  net=mlp or net=lstm or net=ffwd: {digest: true}
  env=jaxmarl:overcooked_v2: {digest: false}
