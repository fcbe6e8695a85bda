# Reinforcement learning against copying a dear heuristic.
base: ../short.yaml
evaluation: {limit: 100, max_subproblems: 1000}
variants:
  reinforcement learning:
  imitation of strong branching: {agent.actor_loss: imitation, agent.siblings: 1}
