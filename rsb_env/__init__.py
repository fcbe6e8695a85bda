"""A branch-and-bound verifier for neural networks, and a Gymnasium environment over it."""

import gymnasium

gymnasium.register("Branching-v0", entry_point="rsb_env.environment:BranchingEnv")
