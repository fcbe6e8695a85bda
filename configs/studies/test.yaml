# The default agent on the test part of Tabular-v0. Choose nothing by it.
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
budget:
  env: {id: Tabular-v0, suite: tabular-train}
  validation.suite: tabular-validation
evaluation: {suites: [tabular]}
variants:
  default:
