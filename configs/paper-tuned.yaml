# paper-cpu with the changes that make it learn, each marked with its number in docs/learn/paper.md.
steps: 20000
env:
  observation: graph
  features: {by_error: 0, half_step: false}
  graph:
    width: 32
    candidates: 16
    objective: true  # 1
    edge_weights: signed  # 2
    normalise: true  # 4
  reward: unresolved
  max_steps: 100
  dive: false
agent:
  critics: 2
  network: pointer
  target: log_size  # 5
  return_scale: 1
  discount: 0.99
  backup: expected
  actor_loss: expected_q
  siblings: 4  # 6
  exploration: 1
  # 7, from here on
  batch_size: 32
  steps_per_update: 8
  critic_updates: 1
  learning_rate: 0.002
  final_rate_share: 0.05
  target_averaging: 0.03
pretraining:
  loss: ranking  # 3
  subproblems: 800
  batch_size: 4
  learning_rate: 0.003
validation:
  max_subproblems: 1000
  rounds: 2
