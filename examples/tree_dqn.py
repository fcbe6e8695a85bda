"""A tree DQN for whole proofs in one file, in the manner of CleanRL: python examples/tree_dqn.py

Q(s, a) = r + the sum, over both children that need a move in turn, of their largest Q. A subtree's work spans many
orders of magnitude, so the network learns Q as -log(1 + cost).
"""

import copy
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
import torch
from jsonargparse import auto_cli
from torch import Tensor, nn
from torch.nn.functional import huber_loss
from torch.utils.tensorboard import SummaryWriter

import rsb_agents


@dataclass
class Args:
    seed: int = 0
    log_dir: str = "runs/tree_dqn"
    suite: str = "small-train"
    num_envs: int = 64
    total_timesteps: int = 160_000
    buffer_size: int = 20_000
    learning_starts: int = 2000
    batch_size: int = 128
    learning_rate: float = 3e-3
    tau: float = 0.05
    start_e: float = 0.3
    end_e: float = 0.05
    siblings: int = 4
    """Actions tried at each state. One is played, and the others are probed."""
    sibling_weight: float = 10.0
    """Weight of the error in the differences between those actions, which alone decide a choice."""
    eval_suite: str = "small"
    eval_limit: int | None = None


def mean_of(rows: Tensor, mask: Tensor) -> Tensor:
    return (rows * mask[..., None]).sum(-2) / mask.sum(-1, keepdim=True).clamp(min=1)


class QNetwork(nn.Module):
    """Dueling, Q = V + A - max A, so the largest Q of a state is its V, and A alone is the policy."""

    def __init__(self, features: int, width: int = 32) -> None:
        super().__init__()
        self.value = nn.Sequential(
            nn.Linear(2 * features, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1)
        )
        self.advantage = nn.Sequential(
            nn.Linear(features, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1)
        )

    def forward(self, rows: Tensor, mask: Tensor) -> Tensor:
        advantages = 0.1 * self.advantage(rows)[..., 0].masked_fill(mask == 0, -1e9)
        return self.value(summary_of(rows, mask)) + advantages - advantages.amax(-1, keepdim=True)


def summary_of(rows: Tensor, mask: Tensor) -> Tensor:
    """All that V reads, and so all that the buffer keeps of a child: its best split, and the mean of its moves."""
    return torch.cat([rows[..., 0, :], mean_of(rows, mask)], -1)


def tensors(observations: dict[str, np.ndarray]) -> tuple[Tensor, Tensor]:
    mask = torch.from_numpy(observations["mask"]).float()
    return torch.from_numpy(observations["features"]).view(*mask.shape, -1), mask


if __name__ == "__main__":
    args = auto_cli(Args)
    torch.set_num_threads(1)
    torch.manual_seed(args.seed)
    writer = SummaryWriter(args.log_dir)

    # An episode is a random dive, so that deep states are seen too. `thinking` is about what a decision will cost.
    envs: Any = gymnasium.make_vec(
        "rsb_env:Proof-v0", args.num_envs, instances=args.suite, max_steps=48, dive=True, thinking=100_000,
        autoreset_mode="SameStep",
    )  # fmt: skip
    observations, _ = envs.reset(seed=args.seed * args.num_envs)
    _, moves, features = tensors(observations)[0].shape
    q_network = QNetwork(features)
    target_value = copy.deepcopy(q_network.value)
    optimizer = torch.optim.AdamW(q_network.parameters(), args.learning_rate, fused=True)

    # The replay buffer. It keeps both children of each action, and never the next observation, which may be neither.
    size, tried = args.buffer_size, args.siblings
    rows, masks = torch.zeros(size, moves, features), torch.zeros(size, moves)
    actions, rewards = torch.zeros(size, tried, dtype=torch.int64), torch.zeros(size, tried)
    children, continues = torch.zeros(size, tried, 2, 2 * features), torch.zeros(size, tried, 2)

    for step in range(0, args.total_timesteps, args.num_envs):
        progress, places = step / args.total_timesteps, torch.arange(step, step + args.num_envs) % size
        rows[places], masks[places] = current, mask = tensors(observations)
        with torch.no_grad():
            explores = torch.rand(args.num_envs) < np.interp(progress, [0, 0.3], [args.start_e, args.end_e])
            preferences = torch.rand(mask.shape) * mask
            preferences[~explores, q_network(current, mask).argmax(-1)[~explores]] = 2
        turns = torch.arange(tried) % mask.sum(-1, keepdim=True).long()  # they repeat where few moves are on offer
        actions[places] = chosen = preferences.argsort(descending=True).gather(-1, turns)
        probe = envs.probe(chosen.numpy())
        rewards[places], continues[places] = (
            torch.tensor(probe.reward).float(),
            torch.tensor(probe.successor_masks).float(),
        )
        children[places] = summary_of(*tensors(probe.successors))
        observations, *_ = envs.step(chosen[:, 0].numpy())  # which knows the outcome already

        for _ in range(2 if step >= args.learning_starts else 0):
            batch = torch.randint(min(step + args.num_envs, size), (args.batch_size,))
            with torch.no_grad():  # bootstrap from the children that continue, never from `terminated`
                costs = torch.expm1(-target_value(children[batch])[..., 0].clamp(-16, 0))
                td_target = -torch.log1p(-rewards[batch] + (costs * continues[batch]).sum(-1))
            errors = q_network(rows[batch], masks[batch]).gather(-1, actions[batch]) - td_target
            shared, zeros = errors.mean(-1, keepdim=True).expand_as(errors), torch.zeros_like(errors)
            loss = huber_loss(shared, zeros) + args.sibling_weight * huber_loss(errors - shared, zeros)
            optimizer.param_groups[0]["lr"] = args.learning_rate * (1 - 0.95 * progress)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            for slow, fast in zip(target_value.parameters(), q_network.value.parameters(), strict=True):
                slow.data.lerp_(fast.data, args.tau)
            writer.add_scalar("losses/td_loss", loss.item(), step)
    writer.close()

    # Frozen, the policy runs inside the verifier, which counts its features and its products as work.
    rsb_agents.freeze_module(q_network.advantage, "moves", path=f"{args.log_dir}/policy.safetensors")
    evaluation = rsb_agents.evaluate(
        {"dqn": args.log_dir}, suites=args.eval_suite, baselines="schedule", limit=args.eval_limit, max_work=1e10
    )
    print(evaluation)
