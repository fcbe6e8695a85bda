"""Two looks inside an agent, on small validation trees: whether its critics are right, and the tree that it builds."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from rsb.search import Search, Split, Strategy, Subproblem
from rsb.strategies import FeatureSettings
from rsb.support import OutOfTime
from rsb.tabular import Table
from rsb_agents.algorithms import Critic
from rsb_agents.networks import Packed, collate, pack
from rsb_env import Reward, SearchEnv, Shortlist, Tables, Tree, draw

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
    return _compared(critic, states, [[action] for action in actions], returns, device) if states else {}


@torch.no_grad()
def exact_calibration(
    critic: Critic, policy: Strategy, env: SearchEnv, indices: list[int], device: torch.device | str = "cpu"
) -> dict[str, float]:
    """The same on `Tabular-v0`, for every action at each state of the policy's trees."""
    tables: Any = env.task.suite
    observer: Any = env.observer
    states, actions, returns = list[Packed](), list[list[int]](), list[float]()
    for index in indices:
        table, rewards = tables.table(index), _rewards(tables, index, env.reward_function, observer.describer.features)
        value_of, waiting = _values_under(policy, table, rewards, critic.discount), [table.root]
        while waiting:
            observation, choices = observer(state := waiting.pop())
            states.append(pack(observation))
            actions.append(list(range(len(choices))))
            returns += [value_of(state, state.problem.move_of(choice)) for choice in choices.tolist()]
            waiting += [child for child in state.probe(policy(state)).children if not child.closed]
    return _compared(critic, states, actions, returns, device)


@lru_cache(16)  # a user's reward takes half a second on a table, and each validation asks again
def _rewards(tables: Tables, index: int, reward: Reward, features: FeatureSettings) -> np.ndarray:
    return tables.rewards(index, reward, Shortlist(features))


def _values_under(policy: Strategy, table: Table, rewards: np.ndarray, discount: float) -> Callable[..., float]:
    """The return of a split, and of the policy's splits below it."""
    known, columns = dict[tuple[int, Split], float](), table.ids.tolist()

    def value_of(state: Subproblem, split: Any) -> float:
        if (key := (table.row_of(state), split)) not in known:
            below = sum(value_of(child, policy(child)) for child in state.probe(split).children if not child.closed)
            known[key] = rewards.item(key[0], columns.index(split.candidate)) + discount * below
        return known[key]

    return value_of


def _compared(
    critic: Critic, states: list[Packed], actions: list[list[int]], returns: list[float], device: torch.device | str
) -> dict[str, float]:
    batches = (states[first : first + _STATES_AT_ONCE] for first in range(0, len(states), _STATES_AT_ONCE))
    rows = [row for batch in batches for row in critic.q(collate(batch, device)).cpu().numpy()]
    estimated = np.concatenate([row[own] for row, own in zip(rows, actions, strict=True)])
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
        search, tree = Search(roots, budget := validation.small_budget()), Tree(roots, cache.is_for_proofs)
        search.watchers = (tree.grow,)
        with suppress(OutOfTime), budget.counting():
            search.run(rule)
        draw(tree, axes)
        cost = f"{search.work:.3g} work" if tree.has_strategy else f"{search.subproblems} subproblems"
        axes.set_title(f"{name}: {cost}{'' if search.finished else ', cut short'}")
    return figure
