# The published method with its published numbers. docs/learn/paper.md says where the source leaves a choice.
steps: 100000000
episodes: 100000
env:
  observation: graph
  features: {by_error: 0, half_step: false}
  reward: unresolved
  max_steps: 1000
  dive: false
  copies: 1
agent:
  network: pointer
  width: 128
  target: linear
  return_scale: 1
  discount: 0.99
  backup: expected
  actor_loss: expected_q
  siblings: 1
  exploration: 1
  buffer_size: 100000
  batch_size: 512
  minibatches: 8
  steps_per_update: 1
  critic_updates: 2
  learning_rate: 0.0004
  final_rate_share: 1
  target_averaging: 0.0001
  critics: 2
validation:
  rounds: 100
