# Goes on from the shipped policy. Its critics are not shipped, so new ones learn its values before it may change.
start_from: rsb
steps: 30000
env:
  features: {family: linear, by_intercept: 20, by_error: 4}
agent:
  warm_up: 200
  actor_delay: 10000
  critics: 2
  learning_rate: 0.002
  target_averaging: 0.03
validation:
  rounds: 6
