like: parts.yaml
base: ../small-branching.yaml
evaluation: {suites: [small-validation]}
