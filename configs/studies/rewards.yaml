# Which reward, discount and target? A reward that can be positive needs the linear target.
base: ../tabular.yaml
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
budget: {agent.critics: 2}
variants:
  base:
  γ 0.99: {agent.discount: 0.99}
  γ 0.9: {agent.discount: 0.9}
  γ 0.5: {agent.discount: 0.5}
  linear: {agent.target: linear}
  linear, scale 10: {agent: {target: linear, return_scale: 10}}
  linear, scale 1000: {agent: {target: linear, return_scale: 1000}}
  linear, γ 0.5: {agent: {target: linear, return_scale: 10, discount: 0.5}}
  unresolved, γ 0.99: {env.reward: unresolved, agent.discount: 0.99}
  # The two readings of the published reward, under the published target.
  unresolved, linear, γ 0.99: {env.reward: unresolved, agent: {target: linear, return_scale: 1, discount: 0.99}}
  resolved, linear, γ 0.99: {env.reward: resolved, agent: {target: linear, return_scale: 1, discount: 0.99}}
  resolved, linear, γ 0.3: {env.reward: resolved, agent: {target: linear, return_scale: 1, discount: 0.3}}
  bound improvement, γ 0.9: {env.reward: bound_improvement, agent: {target: linear, return_scale: 1, discount: 0.9}}
  bound improvement, γ 0: {env.reward: bound_improvement, agent: {target: linear, return_scale: 1, discount: 0}}
