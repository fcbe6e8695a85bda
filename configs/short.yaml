# The default agent on a small budget, as the base of the studies. Its one validation selects nothing.
steps: 10000
env:
  limit: 100
validation:
  limit: 3
  rounds: 1
