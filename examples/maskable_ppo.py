"""MaskablePPO on an environment as it is: python examples/maskable_ppo.py [STEPS] [--suite NAME] [--proof]"""

import argparse
from collections.abc import Sequence

import torch
from sb3_contrib import MaskablePPO

from rsb.instances import Instance
from rsb_agents import SearchVecEnv, evaluate

STEPS = 150_000


def train(
    suite: str | Sequence[Instance] = "train", steps: int = STEPS, seed: int = 0, proof: bool = False
) -> MaskablePPO:
    """The observation is a shortlist of 12 candidates, so the model runs on networks of any size."""
    name = "Proof-v0" if proof else "Branching-v0"
    envs = SearchVecEnv(name, 4, instances=suite, max_steps=100, dive=True)
    return MaskablePPO("MultiInputPolicy", envs, n_steps=64, n_epochs=4, seed=seed, device="cpu").learn(steps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train MaskablePPO, and evaluate it beside FSB.")
    parser.add_argument("steps", type=int, nargs="?", default=STEPS)
    parser.add_argument("--suite", default="train")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=int, default=20, help="instances of the suite validation to evaluate on")
    parser.add_argument("--proof", action="store_true", help="choose every move, and compare with the schedule")
    flags = parser.parse_args()
    torch.set_num_threads(1)
    model = train(flags.suite, flags.steps, flags.seed, flags.proof)
    if flags.proof:
        print(evaluate(model, suites="validation", limit=flags.limit, baselines="schedule", max_work=2e9))
    else:
        print(evaluate(model, suites="validation", limit=flags.limit, max_subproblems=1000))
