"""Features of the inputs of a box, for a policy that splits those."""

import math

import numpy as np

from rsb.bounds.kernel import take_best, unpack_box
from rsb.compiled import STREAM, Workspace, charge, kernel, pointer
from rsb.search.engine import Node, gap_of

from .parts import FEATURE_LIMIT, OMEGA_FLOOR, within
from .shortlist import Shortlisting

INPUT_FEATURE_NAMES = (
    "blame", "slope", "width", "blame_to_best", "slope_to_best", "width_to_best", "gap_left", "unstable", "open_goals"
)  # fmt: skip
_TINY = 1e-30


@kernel
def describe_inputs(
    settings: Shortlisting, part: Node, inputs: np.ndarray, omega: np.ndarray, features: np.ndarray, space: Workspace
) -> int:
    """Write the best candidates by the heuristic's score, as many as there is room for, and return how many."""
    folded, gap, goals = part.frame.folded, gap_of(part), len(part.question.goal_start) - 1
    box, unstable, open_goals = unpack_box(folded, part.part), 0, 0
    count = take_best(pointer(part.shares, 0), folded.inputs, len(inputs), pointer(inputs, 0))
    for k in range(folded.neurons):
        unstable += box.lower[k] < 0 < box.upper[k]
    for goal in range(goals):
        open_goals += not box.bounds[goal] > 0
    shared = (
        gap / max(-part.question.root_bound, _TINY),
        unstable / max(folded.neurons, 1) + OMEGA_FLOOR,
        open_goals / goals,
    )
    for column in range(3):
        best = -np.inf
        for k in range(count):
            i = inputs[k]
            own = box.blame[i] / gap, box.slope[i] / gap, box.most[i] - box.least[i]
            features[k, column], features[k, 6 + column] = (
                math.log(abs(own[column]) + _TINY) / 2,
                math.log(shared[column]) / 2,
            )
            best, omega[k] = max(best, features[k, column]), part.shares[i] + OMEGA_FLOOR
        for k in range(count):
            features[k, 3 + column] = features[k, column] - best
    for k in range(count):
        for column in range(features.shape[1]):
            features[k, column] = within(features[k, column], -FEATURE_LIMIT, FEATURE_LIMIT)
    charge(space.meter, STREAM, folded.neurons + 100 * count)
    return count
