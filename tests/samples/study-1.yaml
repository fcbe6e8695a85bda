format: 1
base: settings-1.yaml
budget: {steps: 100}
seeds: [4, 5]
evaluation: {suites: [fnn, cnn], limit: 5, max_subproblems: 50}
variants:
  base:
  wide: {agent: {width: 64}}
