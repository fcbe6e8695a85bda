# The preset tabular, but on Branching-v0 and the small suites.
steps: 8000
env:
  suite: small-train
  copies: 32
agent:
  steps_per_update: 16
  learning_rate: 0.02
validation:
  suite: small-validation
  limit: 16
  max_subproblems: 1000
  rounds: 2
  keep: last
