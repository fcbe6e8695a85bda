like: parts-poor.yaml
base: ../small-branching.yaml
evaluation: {suites: [small-validation]}
