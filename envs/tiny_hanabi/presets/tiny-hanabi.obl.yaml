# A level learns from the moves that the one below prefers only a little. So play is a softmax, with
# no epsilon to drown them. At this temperature the exact levels earn 8, 9 and 10, and each best
# opening leads by 0.7 or more; in colder play, small errors in the values decide the code.
fast:
  steps: 3e5
  reports: 10
  hidden: [32]
  rollout_length: 8
  gamma: 1
  huber_delta: 100
  lr: 1e-2
  temperatures: [3]
  epsilon: 0
  epsilon_boost: 0
  fiction_epsilon: 0.5

gpu:
  extends: fast
