# Learns which input to halve. Name suites of networks with few inputs in --env.suite and --validation.suite.
steps: 20000
env:
  features: {family: inputs, by_intercept: 10, by_error: 0}
agent:
  siblings: 3
  critics: 2
  learning_rate: 0.002
  target_averaging: 0.03
validation:
  max_subproblems: 4000
