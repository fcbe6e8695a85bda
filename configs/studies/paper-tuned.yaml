# Each change of paper-tuned taken back in turn, and the GCN taken out.
base: ../paper-tuned.yaml
budget: {steps: 5000, env.limit: 100, pretraining.subproblems: 300, validation: {limit: 3, rounds: 1}}
evaluation: {limit: 60, max_subproblems: 300}
variants:
  tuned:
  no objective: {env.graph.objective: false}
  unsigned messages: {env.graph.edge_weights: magnitude}
  squared loss: {pretraining.loss: squared}
  not normalised: {env.graph.normalise: false}
  linear target: {agent.target: linear}
  no siblings: {agent.siblings: 1}
  updates of paper-cpu:
    agent: {batch_size: 128, minibatches: 2, steps_per_update: 32, critic_updates: 2}
    agent.learning_rate: 0.0004
    agent.final_rate_share: 1
    agent.target_averaging: 0.01
  no GCN: {env.graph.gcn: false}
