like: parts-unbalanced.yaml
base: ../small-branching.yaml
budget: {env.suite: "conditions.py:unbalanced_small"}
evaluation: {suites: [small-validation]}
