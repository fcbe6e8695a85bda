# Goes on from the learned strategy: its opener learns from new plans, and evolution moves the rest.
start_from: learned
steps: 1600
env:
  id: Proof-v1
  suite: hard-train
  features: {by_intercept: 3, by_error: 1}
  reward: metered_work
  copies: 1
opening:
  planned: true
  updates: 150
  learning_rate: 0.002
agent:
  algorithm: EvolutionStrategy
  warm_up: 0
  options: {evolution_rate: 0.1, evolution_work: 1e9}
validation:
  suite: hard-validation
  rounds: 1
