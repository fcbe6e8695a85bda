# A reward that can be positive needs the linear target, so the cost is also shown under that target.
base: ../short.yaml
budget: {env.suite: hard-train, env.limit: 64}
evaluation: {suites: [hard-validation], max_subproblems: 2000}
variants:
  subproblems:
  unresolved: {env.reward: unresolved}
  unresolved, normalised: {env.reward: unresolved_normalised}
  subproblems, linear: {agent.target: linear}
  resolved, linear: {env.reward: resolved, agent.target: linear}
  resolved, normalised, linear: {env.reward: resolved_normalised, agent.target: linear, agent.return_scale: 1}
  # With no discount its return is the same for every finished tree.
  bound improvement, linear: {env.reward: bound_improvement, agent.target: linear, agent.return_scale: 1, agent.discount: 0.5}
