"""A tree DQN in one file, in the manner of CleanRL: python examples/tree_dqn.py [--total_timesteps 30000]

Q(s, a) = r + the sum, over the children that have to be split in turn, of their largest Q. Trees have from a few to
many thousand subproblems, so the network learns Q as -log(1 + cost).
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
from rsb.instances import load_suite


@dataclass
class Args:
    seed: int = 0
    log_dir: str = "runs/tree_dqn"
    suite: str = "train"
    instances: int = 100
    total_timesteps: int = 30_000
    learning_starts: int = 1000
    train_frequency: int = 8
    batch_size: int = 64
    learning_rate: float = 2e-3
    tau: float = 0.03
    start_e: float = 0.5
    end_e: float = 0.05
    siblings: int = 4
    """Actions tried at each state. One is played, and the others are probed."""
    sibling_weight: float = 10.0
    """Weight of the error in the differences between those actions, which alone decide a choice."""
    eval_suite: str = "validation"
    eval_limit: int = 30
    eval_max_subproblems: int = 2000


class QNetwork(nn.Module):
    """Dueling, Q = V + A - max A, so the largest Q of a state is its V. The order of the candidates does not matter."""

    def __init__(self, features: int, width: int = 32) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(features, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.value = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
        self.advantage = nn.Sequential(nn.Linear(features + width, width), nn.ReLU(), nn.Linear(width, 1))

    def summary(self, rows: Tensor, mask: Tensor) -> Tensor:
        return (self.embed(rows) * mask[..., None]).sum(-2) / mask.sum(-1, keepdim=True).clamp(min=1)

    def max_q(self, rows: Tensor, mask: Tensor) -> Tensor:
        return self.value(self.summary(rows, mask))[..., 0]

    def forward(self, rows: Tensor, mask: Tensor) -> Tensor:
        summary = self.summary(rows, mask)
        context = summary.detach()[..., None, :].expand(*mask.shape, -1)
        advantages = 0.1 * self.advantage(torch.cat([rows, context], -1))[..., 0].masked_fill(mask == 0, -1e9)
        return self.value(summary) + advantages - advantages.amax(-1, keepdim=True)


def tensors(observation: dict[str, np.ndarray]) -> tuple[Tensor, Tensor]:
    mask = torch.tensor(observation["mask"], dtype=torch.float32)
    return torch.tensor(observation["features"]).view(len(mask), -1), mask


if __name__ == "__main__":
    args = auto_cli(Args)
    torch.set_num_threads(1)
    torch.manual_seed(args.seed)
    random, writer = np.random.default_rng(args.seed), SummaryWriter(args.log_dir)

    # An episode is a random dive of 32 splits, so that deep states are seen too.
    instances = load_suite(args.suite)[: args.instances]
    env = gymnasium.make("rsb_env:Branching-v0", instances=instances, max_steps=32, dive=True)
    probe = env.get_wrapper_attr("probe")
    observation: Any = env.reset(seed=args.seed)[0]
    candidates, features = tensors(observation)[0].shape
    q_network = QNetwork(features)
    target_network = copy.deepcopy(q_network)
    optimizer = torch.optim.AdamW(q_network.parameters(), args.learning_rate)

    def policy(observation: dict[str, np.ndarray]) -> int:
        with torch.no_grad():
            return int(q_network(*tensors(observation)).argmax())

    # The replay buffer. It keeps both children of each action, and never the next observation, which may be neither.
    size, tried = args.total_timesteps, args.siblings
    rows, masks = torch.zeros(size, candidates, features), torch.zeros(size, candidates)
    actions, rewards = torch.zeros(size, tried, dtype=torch.int64), torch.zeros(size, tried)
    child_rows, child_masks = torch.zeros(size, tried, 2, candidates, features), torch.zeros(size, tried, 2, candidates)
    continues = torch.zeros(size, tried, 2, dtype=torch.bool)

    for step in range(args.total_timesteps):
        progress = step / args.total_timesteps
        epsilon = np.interp(progress, [0, 0.3], [args.start_e, args.end_e])
        offered = random.permutation(np.flatnonzero(observation["mask"]))
        action = int(offered[0]) if random.random() < epsilon else policy(observation)
        rows[step], masks[step] = tensors(observation)
        for place, sibling in enumerate(np.resize([action, *offered[offered != action]], tried).tolist()):
            outcome = probe(sibling)
            actions[step, place], rewards[step, place] = sibling, outcome.reward
            continues[step, place] = torch.tensor(outcome.successor_masks)
            for side, child in enumerate(outcome.successors):
                child_rows[step, place, side], child_masks[step, place, side] = tensors(child)
        observation, _reward, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            observation, _ = env.reset()

        if step >= args.learning_starts and step % args.train_frequency == 0:
            batch = torch.tensor(random.integers(step + 1, size=args.batch_size))
            with torch.no_grad():  # bootstrap from the children that continue, never from `terminated`
                costs = torch.expm1(-target_network.max_q(child_rows[batch], child_masks[batch]).clamp(-16, 0))
                td_target = -torch.log1p(-rewards[batch] + (costs * continues[batch]).sum(-1))
            errors = q_network(rows[batch], masks[batch]).gather(-1, actions[batch]) - td_target
            shared, zeros = errors.mean(-1, keepdim=True).expand_as(errors), torch.zeros_like(errors)
            loss = huber_loss(shared, zeros) + args.sibling_weight * huber_loss(errors - shared, zeros)
            optimizer.param_groups[0]["lr"] = args.learning_rate * (1 - 0.95 * progress)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            for slow, fast in zip(target_network.parameters(), q_network.parameters(), strict=True):
                slow.data.lerp_(fast.data, args.tau)
            writer.add_scalar("losses/td_loss", loss.item(), step)
    writer.close()

    evaluation = rsb_agents.evaluate(
        policy,
        suites=[args.eval_suite],
        baselines=["fsb"],
        limit=args.eval_limit,
        max_subproblems=args.eval_max_subproblems,
    )
    print(evaluation)
