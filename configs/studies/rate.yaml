# The default agent at its full length, beside the rates of the presets for short runs.
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
budget:
  env: {id: Tabular-v0, suite: tabular-train}
  validation: {suite: tabular-validation, limit: 50, rounds: 2, keep: last}
variants:
  default:
  fast: {agent: {learning_rate: 0.01, target_averaging: 0.1}}
