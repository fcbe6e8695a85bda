# What the actor's weights multiply.
base: ../short.yaml
evaluation: {limit: 100, max_subproblems: 1000}
variants:
  FSB:
  nothing: {agent.multiply: false}
  UPB, with no lookahead: {env.features: {omega: upb, lookahead: false}}
