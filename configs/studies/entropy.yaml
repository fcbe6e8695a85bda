# The entropy term under both of the actor's losses. The second is that of soft actor-critic, and the published one.
like: parts.yaml
variants:
  base:
  expected backup: {agent.backup: expected}
  entropy 0.3: {agent: {backup: expected, entropy: 0.3}}
  entropy 1: {agent: {backup: expected, entropy: 1}}
  expected Q: {agent: {actor_loss: expected_q, backup: expected}}
  expected Q, entropy 0.3: {agent: {actor_loss: expected_q, backup: expected, entropy: 0.3}}
