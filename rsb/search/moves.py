"""What can be done to a subproblem. A move is only a request: the verifier carries it out and confirms the result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rsb.support import InputError

from . import engine

MOST_ITERATIONS = 10_000
MOST_LEAVES = 1024
MOST_CUTS = 1 << 20
HIGHEST_LEVEL = 8
MOST_WORK = 1 << 60


class IllegalMove(InputError):
    """A strategy returned something that is no move, or a move that cannot be made on this subproblem."""


@dataclass(frozen=True, slots=True)
class Split:
    """Cut an interval in two. The first of the two children has the upper part.

    Attributes:
        candidate: The id of a neuron or an input, from `subproblem.neurons` or `subproblem.inputs`.
        at: Where to cut, strictly inside the interval. By default a ReLU is cut at zero, as is a curve such as GELU
            if zero is well inside. A staircase is cut at the jump nearest to the middle, and all else in the middle.
        iterations: Steps of the optimiser for each child, from 1 to 10,000. A part of the input box takes none.
    """

    candidate: int
    at: float | None = None
    iterations: int = field(default=engine.ITERATIONS, repr=False)

    def __post_init__(self) -> None:
        _require(self, "iterations", 1, MOST_ITERATIONS)


@dataclass(frozen=True, slots=True)
class Optimise:
    """Go on raising the bound of the same subproblem. There is one child.

    Attributes:
        iterations: Steps of the optimiser, from 1 to 10,000. From 1,000 on, a network with at most 160 free inputs and
            unstable neurons gets the best bound that there is instead, from a linear programme.
    """

    iterations: int = 20

    def __post_init__(self) -> None:
        _require(self, "iterations", 1, MOST_ITERATIONS)


@dataclass(frozen=True, slots=True)
class Tighten:
    """Narrow both ends of some intervals to where a counterexample can lie, given the splits and the goal.

    There is one child. Ends are worked on sixteen at a time, so eight candidates cost as much as one.

    Attributes:
        candidates: The ids of neurons and inputs. By default, all neurons that may be split.
        iterations: Steps of the optimiser for each end, from 0 to 10,000.
    """

    candidates: ArrayLike | None = None
    iterations: int = 4

    def __post_init__(self) -> None:
        _require(self, "iterations", 0, MOST_ITERATIONS)


@dataclass(frozen=True, slots=True)
class Propagate:
    """Carry intervals backwards from the goal and forwards again, with no optimiser. There is one child.

    It is the cheapest way to find the neurons and inputs that the goal forces, as in a Boolean formula.
    """


@dataclass(frozen=True, slots=True)
class Cut:
    """Add one round of cuts, which are facets of the convex hulls of single ReLUs. There is one child.

    Cuts that no longer hold the bound up are dropped first.

    Attributes:
        count: The most cuts to add. Those that promise most are taken.
        iterations: Steps of the optimiser afterwards.
    """

    count: int = 1024
    iterations: int = 25

    def __post_init__(self) -> None:
        _require(self, "count", 1, MOST_CUTS)
        _require(self, "iterations", 1, MOST_ITERATIONS)


@dataclass(frozen=True, slots=True)
class Rebound:
    """Bound neurons anew without the goal, and fold out those that turn stable. There is one child.

    It serves all open goals at once, and is legal only before the first split. It undoes earlier tightening and cuts.

    Attributes:
        leaves: Each end of each interval gets a branch and bound of its own with so many leaves, from 1 to 1,024.
            With 1, only the slopes of its bound are optimised.
        iterations: Steps of the optimiser before an end's first split, from 0 to 10,000.
        candidates: The ids of the neurons to bound anew. By default, all.
    """

    leaves: int = 4
    iterations: int = 10
    candidates: ArrayLike | None = None

    def __post_init__(self) -> None:
        _require(self, "leaves", 1, MOST_LEAVES)
        _require(self, "iterations", 0, MOST_ITERATIONS)


@dataclass(frozen=True, slots=True)
class Attack:
    """Look for a counterexample in the subproblem's box, starting where its bound is reached.

    The one child is the same subproblem.

    Attributes:
        level: From 0 to 8. Level 0 takes about 25 gradients, level 1 about 200, and each further one three times more.
    """

    level: int = 0

    def __post_init__(self) -> None:
        _require(self, "level", 0, HIGHEST_LEVEL)


@dataclass(frozen=True, slots=True)
class Attempt:
    """Search below the subproblem for a while, before a dear move that a short search would make needless.

    The one child is closed if that search ends in a proof, and otherwise it is the same subproblem. It serves all open
    goals at once, and is legal only in the opening.

    Attributes:
        work: The search is given up after so much work.
        strategy: It makes the moves of that search, which is past its opening. By default they are plain splits.
    """

    work: int
    strategy: Callable[[Any], Any] | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        _require(self, "work", 1, MOST_WORK)
        if not (self.strategy is None or callable(self.strategy)):
            raise IllegalMove(f"strategy must be a function from a subproblem to a move, not {self.strategy!r:.60}")


Move = Split | Optimise | Tighten | Propagate | Cut | Rebound | Attack | Attempt
FOR_ALL_GOALS = Rebound, Attack, Attempt
KINDS: dict[type, int] = {
    Split: engine.SPLIT, Optimise: engine.OPTIMISE, Tighten: engine.TIGHTEN, Propagate: engine.PROPAGATE,
    Cut: engine.CUT, Rebound: engine.REBOUND, Attack: engine.ATTACK, Attempt: engine.ATTEMPT,
}  # fmt: skip


def is_whole(value: object) -> bool:
    return type(value) is int or isinstance(value, np.integer)


def _require(move: object, name: str, least: int, most: int) -> None:
    if not (is_whole(value := getattr(move, name)) and least <= value <= most):
        raise IllegalMove(f"{name} must be a whole number from {least} to {most}, not {value!r:.60}")
