# One sampled child is an unbiased estimate of both under the linear target, and a biased one under the logarithm.
like: successors.yaml
budget: {agent: {target: linear, return_scale: 10}}
