# The other places where the source is ambiguous.
base: ../paper-cpu.yaml
budget: {steps: 12000, env.limit: 100, pretraining.subproblems: 600, validation: {limit: 3, rounds: 1}}
evaluation: {limit: 40, max_subproblems: 1000}
variants:
  as in paper-cpu:
  reward for resolved children: {env.reward: resolved}
  termination masks: {agent.successor_masks: termination}
  scalar critics: {agent.critic_output: scalar}
