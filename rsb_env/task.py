"""What the episodes of an env, of its clones and of the other envs in a vector have in common."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rsb.stepping import Rules, load_stepping
from rsb.strategies.features import FIRST_MENU
from rsb.strategies.policies import Describing
from rsb.support import InputError

from .observations import AllCandidates, Moves, Observer, Rows, Shortlist, offers_moves
from .rewards import Reward
from .roots import RootCache
from .tables import Tables


@dataclass(eq=False)
class Task:
    suite: RootCache
    observer: Observer
    reward: Reward
    max_steps: int
    dive: bool
    max_work: float = math.inf
    max_opening_work: float = math.inf
    thinking: int = 0
    short_share: float = 0.0
    weights: np.ndarray | None = field(default=None, repr=False)  # of the instances

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "rules"}

    @cached_property
    def is_proof(self) -> bool:
        return offers_moves(self.observer)

    @cached_property
    def is_tabular(self) -> bool:
        return isinstance(self.suite, Tables)

    @cached_property
    def is_compiled(self) -> bool:
        """Whether compiled code can make the observations. A user's subclass may make others."""
        observer: Any = self.observer
        return type(observer) in (Rows, Shortlist, AllCandidates, Moves) and bool(observer.describer.compiled())

    @cached_property
    def rules(self) -> Rules:
        load_stepping()
        describer = self.observer.describer if isinstance(self.observer, Rows) else None
        menu = describer.menu if describer else FIRST_MENU
        describing = (describer and describer.compiled()) or Describing(menu=menu.compiled)
        return Rules(describing=describing, thinking=self.thinking)

    def is_spent(self, counts: Any) -> Any:
        """Of one episode's counts, or of arrays of them by name."""
        is_long = (counts["moves"] >= self.max_steps) | (counts["work"] - counts["opening_work"] >= self.max_work)
        is_long |= counts["opening_work"] >= self.max_opening_work
        return (counts["offered"] > 0) & (is_long | (counts["is_short"] > counts["is_opening"]))

    def weigh(self, weights: Any) -> None:
        try:
            array = None if weights is None else np.array(weights, float)
        except (TypeError, ValueError):
            array = np.array(np.nan)
        if array is not None and not (
            array.shape == (len(self.suite),) and array.min() >= 0 and 0 < array.sum() < np.inf
        ):
            raise InputError(
                f"weights must be {len(self.suite)} numbers of at least 0, one for each instance, not all 0"
            )
        self.weights = array

    def order(self, random: np.random.Generator, first: Any) -> np.ndarray:
        """In which the instances are tried, until one needs a move."""
        count = len(self.suite)
        if first is not None:
            if first not in range(count):
                raise InputError(f"instance must be an index from 0 to {count - 1}, not {first!r}")
            return np.roll(np.arange(count), -int(first))
        if self.weights is None:
            return random.permutation(count)
        drawn = np.flatnonzero(self.weights)
        return drawn[np.argsort(random.exponential(size=count)[drawn] / self.weights[drawn])]
