# A 32nd of the transitions, with half of the updates.
like: parts.yaml
budget: {steps: 1000, env.copies: 8, agent: {siblings: 1, steps_per_update: 3}}
