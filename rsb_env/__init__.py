"""Gymnasium environments over the verifier's search, with their observations, rewards and rendering."""

import gymnasium
import lazy_loader

gymnasium.register(
    "Branching-v0", entry_point="rsb_env:BranchingEnv", vector_entry_point="rsb_env.vector:branching_vector"
)
gymnasium.register("Proof-v0", entry_point="rsb_env:ProofEnv", vector_entry_point="rsb_env.vector:proof_vector")
gymnasium.register(
    "Proof-v1", entry_point="rsb_env:ProofEnv", vector_entry_point="rsb_env.vector:proof_vector", kwargs={"menu": "v1"}
)
gymnasium.register("Tabular-v0", entry_point="rsb_env:TabularEnv", vector_entry_point="rsb_env.vector:tabular_vector")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
