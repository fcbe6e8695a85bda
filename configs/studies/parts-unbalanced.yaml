like: parts.yaml
budget: {env.suite: "conditions.py:unbalanced_tabular"}
