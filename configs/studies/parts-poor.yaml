like: parts.yaml
budget: {env.heuristic: "conditions.py:polarity"}
