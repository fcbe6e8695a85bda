"""Narrowing the intervals of rows with a torch device's proposals. Only the float64 check moves an end."""

import numpy as np

from rsb.compiled import BLOCK, METER, blocks, spend
from rsb.support import Deadline

from .device import CHILD_ITERATIONS, Leaves, members_that_fit, proposed_leaves, stages_of
from .expressions import Rows
from .kernel import Folded, Objective, certify
from .sharing import share_out


def narrow_on_device(
    folded: Folded, prepared: np.ndarray, rows: Rows, error: np.ndarray, intervals: np.ndarray, waiting: np.ndarray,
    stops_at_sign: bool, iterations: int, leaves: int, device: str, deadline: Deadline, threads: int,
) -> None:  # fmt: skip
    """As `narrow_rows`. The end that is likelier to make a ReLU stable comes first, and may spare it the other."""
    stages, size = stages_of(folded, device), members_that_fit(folded, device) // leaves or 1
    passes = 2 * (iterations + 2 * CHILD_ITERATIONS * (leaves - 1))

    def narrow(own: np.ndarray, ends: np.ndarray) -> None:
        sign = 1.0 - 2 * ends
        exact = blocks.densify(blocks.select(rows.matrix, own, len(own)), folded.inputs + folded.neurons)
        exact *= sign[:, None]
        bias, known = sign * rows.bias[own], sign * intervals[own, ends]
        found = proposed_leaves(stages, folded, prepared, exact, bias, iterations, leaves, device, deadline)
        spend(BLOCK, passes * len(own) * len(folded.rows.column))

        def confirm(share: np.ndarray) -> None:
            for index in share:
                deadline.check()
                one = slice(index, index + 1)
                objective = Objective(np.zeros(exact[one].shape, np.float32), exact[one], bias[one], error[own[one]])
                least = _confirmed(folded, prepared, objective, found, index)
                intervals[own[index], ends[index]] = sign[index] * max(least, known[index])

        share_out(confirm, np.flatnonzero(found.bound > known), threads)

    likelier = (intervals.sum(axis=1) <= 0).astype(int)
    for ends in likelier, 1 - likelier:
        if stops_at_sign:
            waiting = waiting[(intervals[waiting, 0] < 0) & (intervals[waiting, 1] > 0)]
        for first in range(0, len(waiting), size):
            narrow(own := waiting[first : first + size], ends[own])


def _confirmed(folded: Folded, prepared: np.ndarray, objective: Objective, found: Leaves, row: int) -> float:
    """The tree is grown again here, so its leaves cover the box whatever the device did."""
    leaves = [prepared[: 2 * folded.neurons].reshape(2, -1).copy()]
    for parent, neuron in zip(found.parent[row].tolist(), found.neuron[row].tolist(), strict=True):
        below, above = leaves[parent], leaves[parent].copy()
        above[0, neuron] = below[1, neuron] = min(max(below[0, neuron], 0), below[1, neuron])
        leaves.append(above)
    weight, coefficient = np.ones(1), np.empty(folded.inputs + folded.neurons)
    return min(
        certify.call(folded, objective, leaf.ravel(), multipliers.astype(float), weight, coefficient, METER.counts)
        for leaf, multipliers in zip(leaves, found.multipliers[row], strict=True)
    )
