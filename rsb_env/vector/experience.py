"""What several actions give at many states, without the padding, as a replay buffer keeps it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rsb import stepping
from rsb.stepping import FOLDED_RUN, Trial, View, records

from ..batches import rewards_of, stacked
from ..episode import Episode
from .crew import Crew, Work

Entries = dict[str, np.ndarray]
"""`actions` and `rewards` [entries, tries], and `masks` [entries, tries, 2 or more] of the successors that continue.

The states come in one sequence, each entry's own followed by its successors. They have `counts` of rows, and those
rows have `features` and `omega`. An observation's `previous`, `graph` and `candidates` have a row for each state.
"""


class Trying:
    """The admissible `actions` [envs, tries] of some episodes, or -1 for none. Other threads begin on them at once."""

    def __init__(
        self,
        crew: Crew,
        episodes: Sequence[Episode],
        stacks: np.ndarray,
        envs: np.ndarray,
        actions: np.ndarray,
        folds: bool,
    ) -> None:
        self._episodes, self._actions, self._envs, size = episodes, actions, envs, episodes[0].task.observer.actions + 1
        distinct, self._jobs = np.unique((envs[:, None] * size + actions + 1).ravel(), return_inverse=True)
        self._crew, self._work = crew, crew.begin(Work(episodes, stacks, distinct // size, distinct % size - 1, folds))

    def trials(self) -> np.ndarray:
        """Their addresses [envs · tries]."""
        if (work := self._work) is not self._crew.latest:
            raise RuntimeError("the envs were used while moves were being tried in them")
        work.finish()
        stepping.trials_of.call(work.stacks, work.actions, trials := np.empty(len(work.actions), np.int64))
        return trials[self._jobs]


class Gathering(Trying):
    """With `folds`, a child with one move on offer gives way to its own children, and the move's reward is added."""

    def entries(self) -> Entries:
        """Call it once, before any of the episodes steps."""
        try:
            return self._entries(np.column_stack([self.trials(), self._work.further[self._jobs]]))
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Call it in any case."""
        self._work.abandon()
        stepping.release_trials.call(self._work.further.ravel())

    def _entries(self, table: np.ndarray) -> Entries:
        episodes, shape, tries = self._episodes, self._actions.shape, np.nonzero(table)[0]
        trials = records(Trial, addresses := table[table != 0])
        owners = [episodes[env] for env in self._envs[tries // shape[1]].tolist()]
        rewards = np.bincount(tries, rewards_of(episodes[0].task, owners, addresses, trials), len(table))
        below = trials["views"].ravel()
        masks = is_left = below != 0
        if table.shape[1] > 1:
            is_left = is_left & (records(View, below)["run"] % FOLDED_RUN == 0)
            left = np.bincount(tries.repeat(2)[is_left], minlength=len(table))
            masks = np.arange(max(left.max(), 2)) < left[:, None]
        masks = masks.reshape(*shape, -1)
        sizes, own = masks.sum((1, 2)), [episodes[env].current for env in self._envs.tolist()]
        views = np.insert(below[is_left], sizes.cumsum() - sizes, own)
        played = {"actions": self._actions, "rewards": rewards.reshape(shape), "masks": masks}
        return played | self._states(views, self._envs.repeat(sizes + 1))

    def _states(self, views: np.ndarray, envs: np.ndarray) -> Entries:
        observer: Any = (task := self._episodes[0].task).observer
        counts = records(View, views)["count"]
        omega, features = (
            np.empty(counts.sum(), np.float32),
            np.empty((counts.sum(), observer.describer.width), np.float32),
        )
        stepping.write_rows.call(views, counts.cumsum() - counts, omega, features)
        states = {"counts": counts, "omega": omega, "features": features}
        for key in task.observer.space.keys() - {"features", "mask", "omega"}:
            seen: Any = map(Episode.observation, (self._episodes[env] for env in envs), views.tolist())
            states[key] = stacked([observation[key] for observation in seen], views.shape)
        return states
