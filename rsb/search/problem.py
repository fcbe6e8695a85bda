"""What the search needs of a way to split: a problem, its subproblems and the rule that chooses."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rsb.formats import Goal, Witness
from rsb.support import Deadline


@dataclass(slots=True, eq=False)
class Subproblem:
    """One bounded node of the search."""

    problem: "Problem"
    state: np.ndarray  # whatever the problem keeps for it; never changed once bounded
    bound: float  # on the margin; finite, and positive only if proven in float64
    depth: int
    choice: int = -1  # the split that made it
    lookaheads: int = 0  # children that the branching rule estimated or bounded in order to choose

    @property
    def closed(self) -> bool:
        return self.bound > 0


class Problem(ABC):
    """One question, that some box holds no counterexample, with a way to split it."""

    goals: tuple[Goal, ...]
    root_bound: float

    @abstractmethod
    def candidates(self, subproblem: Subproblem) -> np.ndarray:
        """A mask that is true for each choice that `split` takes."""

    @abstractmethod
    def has_candidate(self, subproblem: Subproblem) -> bool: ...

    @abstractmethod
    def plain_choice(self, subproblem: Subproblem) -> int:
        """A good candidate, found with no lookahead. It serves a rule that knows nothing of this kind of split."""

    @abstractmethod
    def split(self, subproblem: Subproblem, choice: int) -> tuple[Subproblem, Subproblem]:
        """Two bounded children that cover the subproblem. The same arguments always give the same children."""

    @abstractmethod
    def look_for_witness(self, subproblem: Subproblem, splits: int) -> Witness | None:
        """A cheap try, made after each split on the worse child. `splits` so far lets dearer tries be rare."""

    @abstractmethod
    def decide(self, subproblem: Subproblem, deadline: Deadline) -> Witness | bool:
        """Settle a subproblem with no candidate: a witness, True if it holds none, False if that stays unknown."""


Branching = Callable[[Subproblem], int]
"""Chooses a candidate of an open subproblem that has one. It orders the search and can do nothing else."""
