"""Narrowing the intervals of some rows over a folded network, each end by a bound of its own."""

from dataclasses import dataclass

import numpy as np

from rsb.certificates import end_with_claims, flush, own_notes
from rsb.compiled import aligned_zeros
from rsb.operators import OPERATORS
from rsb.support import Deadline

from .expressions import Rows
from .kernel import Folded, Objective, scratch_for, tighten
from .offloading import least_batch
from .sharing import share_out

_BRANCHED_ON_A_DEVICE = np.array([known.is_rectifier or known.is_identity for known in OPERATORS])


@dataclass(frozen=True)
class Effort:
    """What each end of each neuron's interval may cost."""

    iterations: int  # of the optimiser; 0 is plain CROWN
    leaves: int = 1  # of a small branch and bound for that end alone
    keeps_first: bool = False  # the first layer's active neurons are not folded out; see `is_thinner_unfolded`
    device: str | None = None  # where torch optimises the ends in batches
    neurons: np.ndarray | None = None  # bool [variables]: only these get new bounds


def narrow_rows(
    folded: Folded, prepared: np.ndarray, rows: Rows, error: np.ndarray, intervals: np.ndarray, waiting: np.ndarray,
    stops_at_sign: bool, effort: Effort, deadline: Deadline, threads: int,
) -> None:  # fmt: skip
    """Narrow the `waiting` rows of `intervals` in place."""
    if effort.device and _suits_a_device(folded, len(waiting), effort):
        from .device_rows import narrow_on_device  # torch takes seconds to load

        options = effort.iterations, effort.leaves, effort.device, deadline, threads
        return narrow_on_device(folded, prepared, rows, error, intervals, waiting, stops_at_sign, *options)
    size, variables = len(prepared), folded.inputs + folded.neurons

    def work(share: np.ndarray) -> None:
        objective = Objective(aligned_zeros(variables)[None], np.zeros((1, variables)), np.zeros(1), np.zeros(1))
        memory = objective, aligned_zeros(effort.leaves * size).reshape(-1, size), np.zeros(effort.leaves)
        choice, scratch = np.zeros(1, np.int32), scratch_for(size)
        for row in share:
            deadline.check()
            tighten.call(
                folded, scratch, prepared, rows.matrix, rows.bias, error, intervals, row, stops_at_sign,
                effort.iterations, *memory, choice,
            )  # fmt: skip
            if effort.iterations:  # the cheapest bounds may be tentative
                flush()
        if notes := own_notes():
            end_with_claims.call(notes)

    share_out(work, waiting, threads)


def _suits_a_device(folded: Folded, rows: int, effort: Effort) -> bool:
    """Only the kernel can fit a curve's lines to the parts of a split."""
    can_branch = effort.leaves == 1 or bool(_BRANCHED_ON_A_DEVICE[folded.kind].all())
    return effort.iterations > 0 and can_branch and rows >= least_batch(folded)
