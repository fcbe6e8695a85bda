# The parts of the published observation.
base: ../paper-cpu.yaml
budget: {steps: 12000, env.limit: 100, pretraining.subproblems: 600, validation: {limit: 3, rounds: 1}}
evaluation: {limit: 40, max_subproblems: 1000}
variants:
  as published:
  no GCN: {env.graph.gcn: false}
  no raw features: {env.graph.raw: false}
