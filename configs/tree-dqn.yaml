# Deep Q-learning on trees, on the features of the shipped policy, which need no lookahead.
steps: 50000
env:
  features: {family: linear, by_intercept: 20, by_error: 4}
agent:
  algorithm: TreeDQN
  multiply: false
  buffer_size: 50000
  learning_rate: 0.002
  target_averaging: 0.03
