# The two readings of the fourth raw feature.
base: ../paper-cpu.yaml
budget: {steps: 12000, env.limit: 100, pretraining.subproblems: 600, validation: {limit: 3, rounds: 1}}
evaluation: {limit: 40, max_subproblems: 1000}
variants:
  unstable:
  already branched: {env.graph.neuron_mask: branched}
