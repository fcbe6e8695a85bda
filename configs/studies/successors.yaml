# Does the target gain from both children? It adds seeds until it can tell, or for ten minutes.
base: ../small-branching.yaml
evaluation: {suites: [small-validation]}
until: {within: 0.03, minutes: 10}
variants:
  both:
  one sampled child: {agent.successors: sampled}
