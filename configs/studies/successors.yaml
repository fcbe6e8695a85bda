# Does the target gain from both children?
base: ../short.yaml
evaluation: {limit: 100, max_subproblems: 1000}
variants:
  both:
  one sampled child: {agent.successors: sampled}
