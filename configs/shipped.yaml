# The policy inside the package. It trains on convolutional and sigmoid networks too, and needs no lookahead.
steps: 60000
env:
  suite: [train, train-cnn, train-sigmoid]
  features: {family: linear, by_intercept: 20, by_error: 4}
agent:
  buffer_size: 60000
  critics: 2
  learning_rate: 0.002
  target_averaging: 0.03
validation:
  suite: [validation, validation-cnn, validation-sigmoid]
  rounds: 6
