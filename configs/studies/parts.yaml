# What each of four parts of the method does, and an entropy term.
base: ../tabular.yaml
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
budget: {agent.critics: 2}
variants:
  base:
  one successor: {agent.successors: sampled}
  one critic: {agent.critics: 1}
  no warm-up: {agent.warm_up: 0}
  no multiplication: {agent.multiply: false}
  entropy 0.3: {agent: {backup: expected, entropy: 0.3}}
