# The entropy term under both of the actor's losses. The second is that of soft actor-critic, and the published one.
like: parts.yaml
variants:
  default:
  entropy 0.03: {agent.entropy: 0.03}
  entropy 0.3: {agent.entropy: 0.3}
  entropy 3: {agent.entropy: 3}
  expected Q: {agent: {actor_loss: expected_q, backup: expected}}
  expected Q, entropy 0.3: {agent: {actor_loss: expected_q, backup: expected, entropy: 0.3}}
