# Do the first steps have to follow the heuristic?
base: ../short.yaml
evaluation: {limit: 100, max_subproblems: 1000}
variants:
  1,000 steps:
  none: {agent.warm_up: 0}
