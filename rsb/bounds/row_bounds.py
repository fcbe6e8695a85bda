"""Narrowing the intervals of some rows over a folded network, each end by a bound of its own."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from rsb.compiled import METER, Direct, aligned_zeros
from rsb.support import Deadline

from .expressions import Rows
from .kernel import Folded, Objective, scratch_for, tighten

_tighten_row = Direct(tighten)


@dataclass(frozen=True)
class Effort:
    """What each end of each neuron's interval may cost."""

    iterations: int  # of the optimiser; 0 is plain CROWN
    leaves: int = 1  # of a small branch and bound for that end alone
    keeps_first: bool = False  # the first layer's active neurons are not folded out; see `is_thinner_unfolded`
    device: str | None = None  # where torch optimises the ends in batches


def narrow_rows(
    folded: Folded, prepared: np.ndarray, rows: Rows, error: np.ndarray, intervals: np.ndarray, waiting: np.ndarray,
    stops_at_sign: bool, effort: Effort, deadline: Deadline, threads: int,
) -> None:  # fmt: skip
    """Narrow the `waiting` rows of `intervals` in place."""
    size, variables = len(prepared), folded.inputs + folded.neurons

    def work(share: np.ndarray) -> np.ndarray:
        before = METER.counts.copy()
        objective = Objective(aligned_zeros(variables)[None], np.zeros((1, variables)), np.zeros(1), np.zeros(1))
        memory = objective, aligned_zeros(effort.leaves * size).reshape(-1, size), np.zeros(effort.leaves)
        choice, scratch = np.zeros(1, np.int32), scratch_for(size)
        for row in share:
            deadline.check()
            _tighten_row.call(
                folded, scratch, prepared, rows.matrix, rows.bias, error, intervals, row, stops_at_sign,
                effort.iterations, *memory, choice,
            )  # fmt: skip
        return METER.counts - before

    if threads == 1:
        work(waiting)
    else:
        with ThreadPoolExecutor(threads) as pool:
            METER.counts += sum(pool.map(work, [waiting[first::threads] for first in range(threads)]))
