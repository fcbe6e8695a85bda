# The default agent on a small budget. Its one validation selects nothing.
steps: 10000
env:
  limit: 100
validation:
  limit: 3
  rounds: 1
