"""Narrowing the intervals of many rows over a folded network, eight rows at a time."""

import numpy as np

from rsb.bounds.kernel import Folded
from rsb.bounds.narrowing import GROUP, Groups, grouped, joined
from rsb.certificates import ENDS, flush, note, own_notes
from rsb.compiled import METER, WIDTH, Blocks, aligned_zeros
from rsb.operators import kind_of
from rsb.support import Deadline

from ..sharing import share_out
from .climbing import climb_memory, climb_rows
from .passes import LINE_FIELDS, LOWER, UPPER, Sweep, certify_lines


class Sweeper:
    """It follows one folded network while that grows."""

    def __init__(self, threads: int = 1) -> None:
        self._threads = threads
        self._groups: Groups | None = None

    def narrow(
        self, folded: Folded, prepared: np.ndarray, rows: Blocks, bias: np.ndarray, error: np.ndarray,
        intervals: np.ndarray, waiting: np.ndarray, deadline: Deadline, iterations: int = 0, leaves: int = 1,
    ) -> None:  # fmt: skip
        """Narrow the `waiting` rows of `intervals` in place. Neighbours among them should read the same variables."""
        groups, variables = self.groups_of(folded), folded.inputs + folded.neurons
        certify_lines.call(folded, prepared, lines := np.empty((LINE_FIELDS, folded.neurons)), METER.counts)
        is_relu = np.repeat(folded.kind == kind_of("relu"), WIDTH)
        is_free = is_relu & (lines[LOWER] < 0) & (lines[UPPER] > 0) & (iterations > 0)

        def work(firsts: np.ndarray) -> None:
            cone = np.zeros(variables // GROUP, np.int32), np.zeros(variables // GROUP, np.uint8)
            sweep = Sweep(
                folded, groups, lines, rows, bias, error, intervals, aligned_zeros(variables * WIDTH, float), *cone
            )
            climb = climb_memory(is_free, variables, leaves, own_notes() is not None)
            for first in firsts:
                deadline.check()
                climb_rows.call(sweep, climb, waiting[first : first + GROUP], iterations, METER.counts)
                if iterations:  # the cheapest bounds may be tentative
                    flush()

        before = intervals.copy() if own_notes() and not iterations else None
        share_out(work, np.arange(0, len(waiting), GROUP), self._threads)
        if before is not None and len(moved := np.argwhere(intervals != before)):
            ones = np.ones(len(moved))  # the lines give all multipliers
            note(ENDS, 0, np.zeros(0), np.zeros((len(moved), 0)), np.column_stack([-ones, moved, 0 * ones]))

    def groups_of(self, folded: Folded) -> Groups:
        done, rows = 0 if self._groups is None else GROUP * (len(self._groups.start) - 1), folded.exact_rows
        if self._groups is None or done < folded.neurons:
            new = grouped(rows._replace(start=rows.start[done:]), folded.inputs + folded.neurons)
            self._groups = new if self._groups is None else joined(self._groups, new)
        return self._groups
