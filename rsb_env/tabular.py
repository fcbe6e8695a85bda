"""`Branching-v0` on instances whose smallest trees are known. docs/learn/tabular.md describes it."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from rsb.formats import Arithmetic
from rsb.instances import Instance

from .branching import BranchingEnv
from .observations import Observer, Rows, observer_named
from .rewards import RewardFunction
from .roots import RootCache
from .tables import Optimum, Tables
from .task import Task


class TabularEnv(BranchingEnv):
    """One step splits one neuron of the current subproblem and looks up both children. `info` has its `regret`."""

    def __init__(
        self,
        instances: str | Path | Sequence[Instance] | RootCache = "tabular-train",
        observation: str | Observer = "shortlist",
        reward: str | RewardFunction = "subproblems",
        max_steps: int = 10_000,
        dive: bool = False,
        render_mode: str | None = None,
        uniform_info: bool = False,
        arithmetic: Arithmetic | None = None,
        weights: Sequence[float] | None = None,
    ) -> None:
        if not isinstance(instances, Tables):
            instances = Tables(instances.instances if isinstance(instances, RootCache) else instances)
        if isinstance(observer := observer_named(observation), Rows) and observer.describer.rows is None:
            observer = copy(observer)  # the best split need not be on the shortlist
            observer.describer = replace(observer.describer, rows=observer.actions)
        super().__init__(instances, observer, reward, max_steps, dive, render_mode, uniform_info, arithmetic, weights)

    def optimal_values(self, discount: float = 1.0) -> np.ndarray:
        """float [actions]: the exact Q of the best policy for this env's reward. A masked action has minus infinity."""
        tables: Any = self.task.suite
        table, offered = tables.table(self.episode.index), self.current.problem.ids[self._choices()]
        q = _optimum(self.task, self.episode.index, discount).q[table.row_of(self.current)]
        values = np.full(self.observer.actions, -np.inf)
        values[: len(offered)] = q[(offered[:, None] == table.ids).argmax(1)]
        return values


@lru_cache(64)
def _optimum(task: Task, index: int, discount: float) -> Optimum:
    tables: Any = task.suite
    return tables.optima(index, task.reward, [discount], task.observer)[0]
