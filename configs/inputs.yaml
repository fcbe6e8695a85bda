# Learns which input to halve. Name suites of networks with few inputs in --env.suite and --validation.suite.
steps: 20000
env:
  features: {family: inputs, by_intercept: 10, by_error: 0}
agent:
  siblings: 3
validation:
  max_subproblems: 4000
