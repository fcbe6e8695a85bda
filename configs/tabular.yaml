# The default agent on Tabular-v0, for runs of a few seconds. So few updates need a high rate.
steps: 8000
env:
  id: Tabular-v0
  suite: tabular-train
  copies: 32
agent:
  steps_per_update: 16
  learning_rate: 0.02
validation:
  suite: tabular-validation
  limit: 50
  keep: last
