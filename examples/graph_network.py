"""A torch-geometric network that learns to imitate strong branching, and is then evaluated beside FSB.

python examples/graph_network.py [--steps N] [--suite NAME] [--out DIR]
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import GraphConv

from rsb import FeatureSettings
from rsb.instances import Instance
from rsb_agents import MASKED_LOGIT, collate, evaluate, freeze_module, pack
from rsb_env import BranchingEnv

STEPS = 10_000
OBSERVATION = "unstable_edges"  # a dense network has far too many edges in all


class GraphScores(nn.Module):
    """Passes messages along the weights and against them, and scores each candidate by its node and its features."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(4, 8)
        self.along, self.against = GraphConv(8, 8, aggr="mean"), GraphConv(8, 8, aggr="mean")
        self.score = nn.Sequential(nn.Linear(8 + features, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(
        self, features: Tensor, nodes: Tensor, edge_index: Tensor, edge_weight: Tensor, candidates: Tensor
    ) -> Tensor:
        hidden = self.embed(nodes.sign() * nodes.abs().log1p()).relu()
        hidden = self.along(hidden, edge_index, edge_weight).relu()
        hidden = self.against(hidden, edge_index.flip(0), edge_weight).relu()
        return self.score(torch.cat([hidden[candidates], features], -1))[..., 0]


def train(suite: str | Sequence[Instance] = "train", steps: int = STEPS, seed: int = 0) -> GraphScores:
    """Each step asks the teacher once. Every fourth learns from a sample of all its answers so far."""
    torch.manual_seed(seed)
    random, network = np.random.default_rng(seed), GraphScores(len(FeatureSettings().names), 32)
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    env = BranchingEnv(suite, OBSERVATION, max_steps=60, dive=True)
    observation, _ = env.reset(seed=seed)
    states, answers = [], []
    for step in range(1, steps + 1):
        states.append(pack(observation))
        answers.append(env.action_of("strong"))
        observation, _, terminated, truncated, _ = env.step(answers[-1])
        if terminated or truncated:
            observation, _ = env.reset()
        if step % 4 == 0:
            drawn = random.integers(step, size=8)
            batch = collate([states[index] for index in drawn])
            scores = network(
                *(batch[name] for name in ("features", "nodes", "edge_index", "edge_weight", "candidates"))
            )
            logits = (scores + batch["omega"].clamp(min=1e-3).log()).masked_fill(batch["mask"] == 0, MASKED_LOGIT)
            loss = nn.functional.cross_entropy(logits, torch.tensor([answers[index] for index in drawn]))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return network


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a graph network, and evaluate it beside FSB.")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--suite", default="train")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=int, default=20, help="instances of the suite validation to evaluate on")
    parser.add_argument("--out", type=Path, default=Path("runs/graph-network"))
    flags = parser.parse_args()
    torch.set_num_threads(1)
    network = train(flags.suite, flags.steps, flags.seed)
    flags.out.mkdir(parents=True, exist_ok=True)
    policy = freeze_module(network, OBSERVATION, multiply=True, path=flags.out / "policy.safetensors")
    budget = {"limit": flags.limit, "max_subproblems": 1000}
    print(evaluate({"graph": policy}, suites="validation", out=flags.out / "evaluation", **budget))
