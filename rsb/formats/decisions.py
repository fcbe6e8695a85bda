"""How labels and probabilities among a network's outputs follow from its scores."""

from dataclasses import dataclass

import numpy as np

from .layers import Affine


@dataclass(frozen=True, eq=False)
class Label:
    """An output that has the value of whichever score is the highest. The earlier score wins a tie."""

    first: int  # the row of its first score
    values: np.ndarray  # float64, one for each score


@dataclass(frozen=True)
class Probability:
    """An output that compares with the others of its group as their scores do."""

    first: int  # the row of the group's first score
    row: int


@dataclass(frozen=True, eq=False)
class Decisions:
    scores: Affine  # over the same variables as the network's output
    labels: dict[int, Label]  # by output
    probabilities: dict[int, Probability]
