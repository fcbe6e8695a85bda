# Two changes to the default agent that short runs suggest, at its full length.
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
budget:
  env.suite: small-train
  validation: {suite: small-validation, limit: 4, max_subproblems: 200, rounds: 1}
evaluation: {suites: [small-validation]}
variants:
  two critics: {agent.critics: 2}
  one critic: {agent.critics: 1}
  one critic, high rates: {agent: {critics: 1, learning_rate: 0.01, target_averaging: 0.1}}
