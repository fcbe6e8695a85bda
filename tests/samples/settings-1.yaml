format: 1
seed: 0
steps: 400
episodes: null
env:
  suite: train
  limit: 2
  observation: graph
  features:
    by_intercept: 10
    by_babsr: 0
    by_error: 0
    reduce: max
    half_step: false
    omega: fsb
    lookahead: true
  graph:
    neuron_mask: unstable
    edge_weights: magnitude
    raw: true
    gcn: true
    width: 4
    candidates: 16
  reward: unresolved
  reward_divisor: 1000
  max_steps: 100
  dive: false
  copies: 16
agent:
  network: pointer
  glimpses: 1
  multiply: true
  critic_output: per_candidate
  successors: both
  successor_masks: continuation
  width: 4
  critics: 2
  target: linear
  return_scale: 1.0
  discount: 0.99
  backup: expected
  actor_loss: expected_q
  temperature: 0.3
  siblings: 1
  sibling_weight: 10.0
  warm_up: 32
  heuristic_share: 0.05
  exploration: 1.0
  sibling_exploration: 2.0
  buffer_size: 40000
  batch_size: 128
  minibatches: 2
  steps_per_update: 32
  critic_updates: 2
  learning_rate: 0.03
  final_rate_share: 1.0
  target_averaging: 0.01
pretraining:
  subproblems: 8
  epochs: 5
  batch_size: 16
  learning_rate: 0.003
validation:
  suite: validation
  limit: 1
  max_subproblems: 20
  rounds: 1
