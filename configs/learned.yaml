# The strategy inside the package. Its seed did best of three on the validation suites.
seed: 1
steps: 520000
env:
  id: Proof-v1
  suite: [varied-train, hard-train]
  weights: [0.9, 0.1]
  features: {by_intercept: 3, by_error: 1}
  reward: metered_work
  thinking: 80000
  max_steps: 40
  copies: 128
opening:
  planned: true
  max_work: 4e10
agent:
  algorithm: LookaheadAC
  buffer_size: 500000
  batch_size: 384
  steps_per_update: 24
  warm_up: 2000
  exploration: 0.3
  learning_rate: 0.003
  final_rate_share: 0.03
  options: {polish: 24000}
validation:
  suite: [varied-validation, hard-validation]
  limit: 200
  max_work: 4e9
  rounds: 1
