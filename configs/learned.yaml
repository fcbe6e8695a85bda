# The strategy inside the package. The MNIST suites teach it other kinds of network than the hard families have.
steps: 72000
env:
  id: Proof-v0
  suite: [hard-train, hard-train, hard-train, train, train-cnn, train-sigmoid]
  features: {by_intercept: 6}
  reward: metered_work
  thinking: 600000
  max_steps: 64
  short_share: 0.6
  max_work: 6e8
agent:
  width: 64
  buffer_size: 60000
  steps_per_update: 6
  largest_spread: 0.15
  sibling_exploration: 3
  learning_rate: 0.002
  target_averaging: 0.03
validation:
  suite: [hard-validation, validation, validation-cnn, validation-sigmoid]
  limit: 80
  max_work: 5e9
  rounds: 3
