# Does the target gain from both children?
like: parts.yaml
variants:
  both:
  one successor: {agent.successors: sampled}
