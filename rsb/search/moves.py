"""What can be done to a subproblem. A move is only a request: the verifier carries it out and confirms the result."""

from dataclasses import dataclass

import numpy as np

from rsb.support import InputError

MOST_ITERATIONS = 10_000


class IllegalMove(InputError):
    """A strategy returned something that is no move, or a move that cannot be made on this subproblem."""


@dataclass(frozen=True, slots=True)
class Split:
    """Cut a candidate's interval in two. The first of the two children has the upper part.

    Attributes:
        candidate: One of `subproblem.candidates.id`.
    """

    candidate: int


@dataclass(frozen=True, slots=True)
class Optimise:
    """Go on raising the bound of the same subproblem. There is one child.

    Attributes:
        iterations: Steps of the optimiser, from 1 to 10,000. A part of the input box is bounded once more instead.
    """

    iterations: int = 20

    def __post_init__(self) -> None:
        if not (is_whole(self.iterations) and 1 <= self.iterations <= MOST_ITERATIONS):
            raise IllegalMove(f"iterations must be a whole number from 1 to {MOST_ITERATIONS}, not {self.iterations!r}")


Move = Split | Optimise


def is_whole(value: object) -> bool:
    return type(value) is int or isinstance(value, np.integer)
