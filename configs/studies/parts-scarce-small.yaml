like: parts-scarce.yaml
base: ../small-branching.yaml
evaluation: {suites: [small-validation]}
