start_from: learned
steps: 40000
env:
  id: Proof-v0
  suite: hard-train
  features: {by_intercept: 6}
  reward: metered_work
  thinking: 600000
  max_steps: 64
  short_share: 0.6
  max_work: 6e8
agent:
  width: 64
  critics: 1
  steps_per_update: 6
  largest_spread: 0.15
  sibling_exploration: 3
validation:
  suite: hard-validation
