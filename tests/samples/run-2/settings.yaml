format: 1
steps: 16
env:
  limit: 2
  copies: 4
  reward: mine/cost.py:reward
agent:
  batch_size: 8
  algorithm: TreeDQN
  options:
    epsilon_end: 0.5
validation:
  limit: 1
  max_subproblems: 4
  rounds: 1
