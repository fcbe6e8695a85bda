"""Stable-Baselines3's own SAC, with weights as its action: python examples/stock_sac.py [STEPS] [--suite NAME]"""

import argparse
from collections.abc import Sequence

import gymnasium
import torch
from stable_baselines3 import SAC

from rsb.instances import Instance
from rsb_agents import evaluate
from rsb_env import WeightedActions

STEPS = 30_000


def train(suite: str | Sequence[Instance] = "train", steps: int = STEPS, seed: int = 0) -> SAC:
    """The observation is a shortlist of 12 candidates, so the model runs on networks of any size."""
    env = WeightedActions(gymnasium.make("rsb_env:Branching-v0", instances=suite, max_steps=100, dive=True))
    return SAC("MultiInputPolicy", env, buffer_size=steps, train_freq=8, seed=seed, device="cpu").learn(steps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train SAC, and evaluate it beside FSB.")
    parser.add_argument("steps", type=int, nargs="?", default=STEPS)
    parser.add_argument("--suite", default="train")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=int, default=20, help="instances of the suite validation to evaluate on")
    flags = parser.parse_args()
    torch.set_num_threads(1)
    model = train(flags.suite, flags.steps, flags.seed)
    print(evaluate(model, suites="validation", limit=flags.limit, max_subproblems=1000))
