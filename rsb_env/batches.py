"""The observations of many views and the rewards of many trials, as arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rsb.stepping import write_rows

from .episode import Episode
from .observations import Observation, blank_of, copied
from .rewards import Transition
from .task import Task


def observations_at(task: Task, episodes: Sequence[Episode], views: np.ndarray) -> Observation:
    """The first axis of `views` runs over the episodes. A view of zero gives zeros, and a graph stays one object."""
    if not task.is_compiled:
        blank, rows = blank_of(task.observer), views.reshape(len(episodes), -1).tolist()
        flat = [copied(one.observation(view) or blank) for one, row in zip(episodes, rows, strict=True) for view in row]
        return {key: stacked([one[key] for one in flat], views.shape) for key in blank}
    describing = task.rules.describing
    starts, rows = np.arange(views.size) * describing.rows, views.size * describing.rows
    omega, features = np.zeros(rows, np.float32), np.zeros((rows, describing.columns), np.float32)
    write_rows.call(np.ascontiguousarray(views).ravel(), starts, omega, features)
    omega, features = omega.reshape(*views.shape, -1), features.reshape(*views.shape, -1)
    return {"features": features, "mask": (omega > 0).view(np.int8), "omega": omega}


def stacked(entries: list[Any], shape: tuple[int, ...]) -> np.ndarray:
    array = np.stack(entries) if isinstance(entries[0], np.ndarray) else np.fromiter(entries, object)
    return array.reshape(shape + array.shape[1:])


def rewards_of(task: Task, episodes: Sequence[Episode], addresses: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Of the trials at these addresses, given their records and the episode of each."""
    if not task.reward.takes_arrays:
        pairs = zip(episodes, addresses.tolist(), strict=True)
        return np.array([task.reward(episode.transition(address)) for episode, address in pairs], float)
    rewards = np.zeros(len(trials))
    for count in 1, 2:
        if not (is_own := trials["children"] == count).any():
            continue
        own: Any = trials if is_own.all() else trials[is_own]
        rewards[is_own] = task.reward.function(
            Transition(
                own["parent_bound"], own["bounds"].T[:count], own["views"].T[:count] != 0, own["depth"],
                own["lookaheads"], own["root_bound"], own["work"], subproblems=own["splits"],
            )
        )  # fmt: skip
    if not np.isfinite(rewards).all():
        place = int(np.isfinite(rewards).argmin())
        task.reward(episodes[place].transition(addresses.item(place)))  # which says what is wrong
    return rewards
