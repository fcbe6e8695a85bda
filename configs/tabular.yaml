# The default agent on Tabular-v0, where a run takes seconds.
steps: 20000
env:
  id: Tabular-v0
  suite: tabular-train
  copies: 32
agent:
  steps_per_update: 32
validation:
  suite: tabular-validation
  limit: 50
  keep: last
