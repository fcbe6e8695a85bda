"""How labels and probabilities among a network's outputs follow from its scores."""

from dataclasses import dataclass

import numpy as np

from .layers import Affine
from .rounding import Doubt


@dataclass(frozen=True, eq=False)
class Label:
    """An output that has the value of whichever score is the highest. The earlier score wins a tie."""

    first: int  # the row of its first score
    values: np.ndarray  # float64, one for each score


@dataclass(frozen=True)
class Ties:
    """In a run, a softmax's result is no higher than another only if its score is at most `margin` higher, or if it
    lies `depth` below the highest score, where results underflow.
    """

    margin: float
    depth: float
    doubt: Doubt  # of each result


@dataclass(frozen=True)
class Probability:
    """An output that compares with the others of its group as their scores do."""

    first: int  # the row of the group's first score
    row: int
    members: int
    ties: Ties | None


@dataclass(frozen=True, eq=False)
class Decisions:
    scores: Affine  # over the same variables as the network's output
    labels: dict[int, Label]  # by output
    probabilities: dict[int, Probability]
