# The default agent on Proof-v0, where an action is any move.
steps: 40000
env:
  id: Proof-v0
  suite: hard-train
  reward: metered_work
  thinking: 600000
  max_steps: 64
  max_work: 1e9
validation:
  suite: hard-validation
