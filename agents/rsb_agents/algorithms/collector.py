"""Trying several actions in each env, while the algorithm does something else."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from rsb.search import Strategy
from rsb_agents.settings import AgentSettings

from .entries import entries_of, with_successors
from .probed import ProbedMoves
from .replay import DualSuccessorBuffer
from .vector_envs import native, observations_of, probes_of

Choose = Callable[[dict[str, np.ndarray]], np.ndarray]
"""From observations that offer a choice to actions [observations, siblings]. The first is played."""


@contextmanager
def collecting(
    env: VecEnv, buffer: DualSuccessorBuffer | ProbedMoves, settings: AgentSettings, choose: Choose,
    random: np.random.Generator, teacher: Strategy | None = None,
) -> Iterator[np.ndarray]:  # fmt: skip
    """Gives the action that each env is to play. The buffer gets what they all give, once the block has ended.

    On a native env, other threads make the moves meanwhile. There a state with one action is no entry either: its
    move is folded into the one above it, which is exact while every successor counts in full.
    """
    vector, observations = native(env), observations_of(env)
    folds = (settings.discount, settings.successors, settings.successor_masks) == (1, "both", "continuation")
    actions = np.zeros((env.num_envs, settings.siblings), np.int64)
    if len(free := np.flatnonzero(observations["mask"].sum(-1) > 1)):
        actions[free] = choose({key: rows[free] for key, rows in observations.items()})
    skips = folds and buffer.size()  # instances that never offer a choice must still give the updates something
    envs = np.flatnonzero(~vector.is_folded()) if vector and skips else np.arange(env.num_envs)
    if not len(envs):
        yield actions[:, 0]
        return
    taught: Any = env.env_method("action_of", teacher, indices=envs.tolist()) if teacher else np.zeros(len(envs), int)
    with ExitStack() as stack:
        if gathering := vector and vector.gather(actions[envs], envs, folds):
            stack.callback(gathering.abandon)
        yield actions[:, 0]
        entries = gathering.entries() if gathering else entries_of(observations, actions, probes_of(env, actions))
    settings.check_reward(env.get_attr("reward_function", 0)[0], bool((entries["rewards"] > 0).any()))
    if settings.successors == "sampled":
        entries = with_successors(entries, random.integers(2, size=(*actions.shape, 1)) == np.arange(2))
    buffer.extend(entries | {"taught": np.asarray(taught)})


def with_siblings(played: np.ndarray, preferences: np.ndarray, counts: np.ndarray, siblings: int) -> np.ndarray:
    """[states, siblings]: the action to play, and then the most preferred others, which repeat if there are too few."""
    ranking = np.argsort(-np.where(np.arange(preferences.shape[1]) == played[:, None], np.inf, preferences))
    return np.take_along_axis(ranking, np.arange(siblings) % counts[:, None], -1)
