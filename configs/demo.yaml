# The preset proof with a short validation, so that `make demo` takes a few minutes.
steps: 45000
env:
  id: Proof-v0
  suite: hard-train
  features: {by_intercept: 6}
  reward: metered_work
  thinking: 500000
  max_steps: 64
  short_share: 0.5
  max_work: 3e8
  max_opening_work: 6e9
  copies: 64
agent:
  width: 64
  buffer_size: 30000
  largest_spread: 0.15
  sibling_exploration: 3
  learning_rate: 0.002
validation:
  suite: hard-validation
  limit: 16
  rounds: 1
