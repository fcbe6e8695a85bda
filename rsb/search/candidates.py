"""The named arrays that a strategy reads."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Candidates:
    """Neurons or inputs of one subproblem. Each array has an entry for each of them, and is a copy.

    Attributes:
        lower: The lower end of the interval of the neuron's input, or of the network's input.
        upper: The upper end.
        value: Its value at the point where the bound is reached, averaged over the optimiser's steps.
        coefficient: The coefficient of its output in the bound.
        intercept: What its relaxation costs the bound. This is the score of the heuristic UPB.
        multiplier: The multiplier β of its interval, which is not zero where the interval holds the bound up.
        layer: Its depth, from 0 for the first layer that has an unstable neuron to 1 for the last.
        gap: How far the subproblem's bound has to rise. It is positive.
        depth: The number of splits above the subproblem.
        id: Its number in the network: the inputs come first, and then each layer's neurons. Moves take these.
        layer_index: The index of its layer in the network, or -1 for an input.
    """

    lower: np.ndarray
    upper: np.ndarray
    value: np.ndarray
    coefficient: np.ndarray
    intercept: np.ndarray
    multiplier: np.ndarray
    layer: np.ndarray
    gap: float
    depth: int
    id: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    layer_index: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
