# The largest effects on the small instances, and the two variants that were ahead there.
like: parts-small.yaml
budget:
  env: {suite: hard-train, limit: 64}
  validation: {suite: hard-validation, limit: 4, max_subproblems: 200, rounds: 1}
evaluation: {suites: [hard-validation]}
variants:
  base:
  one successor: {agent.successors: sampled}
  linear: {agent.target: linear}
  resolved, linear, γ 0.99: {env.reward: resolved, agent: {target: linear, return_scale: 1, discount: 0.99}}
  γ 0.9: {agent.discount: 0.9}
  bound improvement, γ 0: {env.reward: bound_improvement, agent: {target: linear, return_scale: 1, discount: 0}}
