"""Two looks inside an agent, on small validation trees: whether its critics are right, and the tree that it builds."""

from contextlib import suppress

import numpy as np
import torch
from matplotlib.figure import Figure

from rsb.search import Search, Strategy
from rsb.support import OutOfTime
from rsb_agents.algorithms import Critic
from rsb_agents.networks import Packed, collate, pack
from rsb_env import SearchEnv, Tree, draw

from .validation import Validation

_STATES_AT_ONCE = 64


def subtree_returns(steps: list[tuple[float, int]], discount: float) -> list[float]:
    """From the reward and the number of open children of each step of a finished depth-first search."""
    waiting: list[float] = []
    returns = []
    for reward, children in reversed(steps):
        waiting.append(reward + discount * sum(waiting.pop() for _ in range(children)))
        returns.append(waiting[-1])
    return returns[::-1]


@torch.no_grad()
def calibration(
    critic: Critic, policy: Strategy, env: SearchEnv, indices: list[int], device: torch.device | str = "cpu"
) -> dict[str, float]:
    """The critic's values against the returns that the policy then got, on the critic's scale."""
    states: list[Packed] = []
    actions, returns = [], []
    for index in indices:
        observation, _ = env.reset(options={"instance": index})
        seen, played, steps, ended = [], [], [], False
        while not ended:
            seen.append(pack(observation))
            played.append(env.action_of(policy))
            observation, reward, terminated, truncated, info = env.step(played[-1])
            steps.append((reward, sum(info["successor_masks"])))
            ended = terminated or truncated
        if info.get("verdict") == "unsat":  # otherwise some subtrees were never finished
            states += seen
            actions += played
            returns += subtree_returns(steps, critic.discount)
    if not states:
        return {}
    batches = (states[first : first + _STATES_AT_ONCE] for first in range(0, len(states), _STATES_AT_ONCE))
    rows = [row for batch in batches for row in critic.q(collate(batch, device)).cpu().numpy()]
    estimated = np.array([row[action] for row, action in zip(rows, actions, strict=True)])
    actual = critic.to_value(torch.tensor(returns)).numpy()
    measures = {"bias": (estimated - actual).mean(), "error": np.abs(estimated - actual).mean()}
    if np.ptp(estimated) and np.ptp(actual):
        measures["correlation"] = np.corrcoef(estimated, actual)[0, 1]
    return {name: float(value) for name, value in measures.items()}


def trees_side_by_side(policy: Strategy, validation: Validation, index: int) -> Figure:
    cache, figure = validation.cache, Figure((10, 4), layout="constrained")
    figure.suptitle(cache.instances[index].name, parse_math=False)
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    rules: dict[str, Strategy] = {"policy": policy, validation.baseline_name: validation.baseline}
    for axes, (name, rule) in zip(panels, rules.items(), strict=True):
        roots = cache.roots(index)
        search, tree = Search(roots, budget := validation.small_budget()), Tree(roots, cache.splitting == "moves")
        search.watchers = (tree.grow,)
        with suppress(OutOfTime), budget.counting():
            search.run(rule)
        draw(tree, axes)
        cost = f"{search.work:.3g} work" if tree.has_strategy else f"{search.subproblems} subproblems"
        axes.set_title(f"{name}: {cost}{'' if search.finished else ', cut short'}")
    return figure
