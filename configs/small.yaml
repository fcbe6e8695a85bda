# The default agent on the small suites, where a run takes about a minute.
steps: 200000
env:
  id: Proof-v0
  suite: small-train
  features: {by_intercept: 6}
  reward: metered_work
  thinking: 200000
  max_steps: 64
  short_share: 0.3
  max_opening_work: 2e9
  copies: 256
agent:
  buffer_size: 10000
  batch_size: 128
  steps_per_update: 128
  learning_rate: 3e-3
  largest_spread: 0.15
  sibling_exploration: 3
validation:
  suite: small-validation
  max_work: 4e9
