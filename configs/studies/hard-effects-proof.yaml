# Splits alone solve few hard instances, so this asks the same of Proof-v0.
base: ../proof.yaml
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
budget:
  steps: 8000
  env: {limit: 48, max_opening_work: 2e9}
  agent: {width: 32, steps_per_update: 16, learning_rate: 0.02}
  validation: {limit: 2, rounds: 1, max_work: 5e8}
evaluation: {suites: [hard-validation], max_work: 5e9}
variants:
  base:
  one successor: {agent.successors: sampled}
  linear: {agent.target: linear}
