# The default agent at its full length, beside the published number of critics and lower rates.
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
budget:
  env.suite: small-train
  validation: {suite: small-validation, limit: 4, max_subproblems: 200, rounds: 1}
evaluation: {suites: [small-validation]}
variants:
  two critics, low rates: {agent: {critics: 2, learning_rate: 0.002, target_averaging: 0.03}}
  one critic, low rates: {agent: {learning_rate: 0.002, target_averaging: 0.03}}
  default:
