# The scale on which the critics learn.
base: ../short.yaml
evaluation: {limit: 100, max_subproblems: 1000}
variants:
  log size:
  linear: {agent.target: linear}
