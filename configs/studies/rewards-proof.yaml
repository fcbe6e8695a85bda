# Which reward, discount and target, where an action is any move?
base: ../small.yaml
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
budget:
  steps: 16000
  env.copies: 64
  agent: {batch_size: 64, steps_per_update: 32, learning_rate: 0.02}
  validation: {limit: 8, rounds: 2, keep: last, max_work: 1e9}
evaluation: {suites: [small-validation], max_work: 2e9}
variants:
  base:
  γ 0.9: {agent.discount: 0.9}
  linear: {agent.target: linear}
  unresolved: {env.reward: unresolved}
  bound improvement, γ 0.9: {env.reward: bound_improvement, agent: {target: linear, return_scale: 1, discount: 0.9}}
