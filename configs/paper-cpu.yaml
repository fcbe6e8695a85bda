# Every part of paper.yaml, at a size for a laptop. The slow critics and the GCN learn faster, having fewer updates.
steps: 60000
env:
  observation: graph
  features: {by_error: 0, half_step: false}
  graph: {width: 32, candidates: 16}
  reward: unresolved
  max_steps: 100
  dive: false
agent:
  network: pointer
  target: linear
  return_scale: 1
  discount: 0.99
  backup: expected
  actor_loss: expected_q
  siblings: 1
  exploration: 1
  batch_size: 128
  minibatches: 2
  steps_per_update: 32
  critic_updates: 2
  learning_rate: 0.0004
  final_rate_share: 1
  target_averaging: 0.01
  critics: 2
pretraining:
  subproblems: 4000
  batch_size: 16
  learning_rate: 0.003
validation:
  max_subproblems: 1000
