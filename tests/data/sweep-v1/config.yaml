algorithm: r2d2
env: tests.toy_games:Recall
width: 8
games: 8
rollout_length: 4
gradient_steps: 1
batch_size: 4
capacity: 64
warmup: 0
steps: 640
reports: 4
eval_games: 1000
devices: 1
snapshot_every: 0
sweep.lr:
- 2e-3
- '0'
