# All five examples in one run. From the top of the checkout: python train.py --config examples/all_my_own.yaml
steps: 4000
env:
  suite: examples/my_instances.py:random_networks
  reward: examples/my_reward.py:shallow_trees
  own_features: examples/my_features.py:FEATURES
  heuristic: examples/my_heuristic.py:early_intercept
agent:
  network: examples/my_actor.py:Attention
  learning_rate: 0.002
validation:
  limit: 10
  rounds: 2
