# The default agent, cut down so that `make demo` is short on a slow machine too.
steps: 20000
env:
  limit: 100
validation:
  limit: 30
