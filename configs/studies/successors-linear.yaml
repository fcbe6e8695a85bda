# One sampled child is an unbiased estimate of both under the linear target, and a biased one under the logarithm.
like: parts.yaml
budget: {agent: {target: linear, return_scale: 10}}
variants:
  both:
  one successor: {agent.successors: sampled}
