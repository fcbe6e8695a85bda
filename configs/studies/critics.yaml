# Does pessimism matter?
base: ../short.yaml
evaluation: {limit: 100, max_subproblems: 1000}
variants:
  two:
  one: {agent.critics: 1}
