# The preset proof, cut down so that `make demo` is short on a slow machine too.
steps: 14000
env:
  id: Proof-v0
  suite: hard-train
  limit: 40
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
  limit: 12
  max_work: 5e9
  rounds: 2
