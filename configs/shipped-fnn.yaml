# shipped.yaml under the paper's protocol: training and selection see fully connected ReLU networks alone.
steps: 60000
env:
  features: {family: linear, by_intercept: 20, by_error: 4}
agent:
  buffer_size: 60000
  critics: 2
  learning_rate: 0.002
  target_averaging: 0.03
validation:
  rounds: 6
