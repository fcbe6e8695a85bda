"""What SMV cannot compute, as a table over the finite values that it is computed from."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from ..batches import ROWS, Plan, Undecidable
from ..circuit import Gate, needed_for
from ..intervals import Interval
from ..model import BOOLEAN, REAL
from ..networks import FAILS

ENTRIES, REGRESSION_VALUES = 10_000_000, 10_000


class Grid:
    """All combinations of the nearest gates that are not real, under some gates."""

    def __init__(self, gates: Sequence[Gate]) -> None:
        whole = {gate for gate in needed_for(gates) if gate.kind != REAL and gate.operator != "const"}
        self.axes = [gate for gate in needed_for(gates, whole) if gate in whole]
        spans = [gate.ends[1] - gate.ends[0] + 1 for gate in self.axes]
        if (size := math.prod(spans)) > ENTRIES:
            raise Undecidable(f"a network or real expression has {size:,.0f} combinations of inputs, past {ENTRIES:,}")
        self.shape, self.size = tuple(map(int, spans)), int(size)

    def batches(self, outputs: Sequence[Gate], places: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """[rows, outputs], at the given flat places or at all."""
        plan, places = Plan(outputs, self.axes), np.arange(self.size) if places is None else places
        for first in range(0, len(places), ROWS):
            own = places[first : first + ROWS]
            given = {
                gate: index + gate.ends[0] > 0 if gate.kind == BOOLEAN else index + gate.ends[0]
                for gate, index in zip(self.axes, np.unravel_index(own, self.shape or (1,)), strict=False)
            }
            for _, values in plan.run(given, len(own)):
                yield np.column_stack([values[gate] for gate in outputs]).astype(float)

    def values(self, gate: Gate) -> np.ndarray:
        return np.concatenate(list(self.batches([gate])))[:, 0]

    def lookup(
        self,
        values: np.ndarray,
        literal: Callable[[float], str],
        test: Callable[[Gate, int, int], str],
        define: Callable[[str], str],
    ) -> str:
        """Nested cases, in which equal rows are one and equal neighbours share a line."""
        distinct, entries = np.unique(values, return_inverse=True)
        texts = [literal(value) for value in distinct.tolist()]
        for gate, length in zip(self.axes[::-1], self.shape[::-1], strict=True):
            rows = np.ascontiguousarray(entries.reshape(-1, length), np.int32)
            _, firsts, entries = np.unique(rows.view(f"V{4 * length}")[:, 0], return_index=True, return_inverse=True)
            texts = [_cases(gate, row, texts, test, define) for row in rows[firsts]]
        return texts[0]


def measured(gate: Gate) -> Interval | None:
    """A network's range in onnxruntime, unless it has too many inputs for a table.

    A network that words can hold keeps its wider range where it can, so that their rounding is not cut off.
    """
    leaf, output = gate.value
    if output != FAILS and leaf.is_batched(output) and gate.ends[1] - gate.ends[0] < REGRESSION_VALUES:
        return None
    try:
        values = Grid(gate.arguments).values(gate)
    except Undecidable:
        return None
    return float(values.min()), float(values.max())


def _cases(
    gate: Gate, row: np.ndarray, texts: list[str], test: Callable[[Gate, int, int], str], define: Callable[[str], str]
) -> str:
    starts, low = [0, *(np.flatnonzero(np.diff(row)) + 1).tolist()], int(gate.ends[0])
    lines = [f"{test(gate, low + a, low + b - 1)} : {texts[row[a]]}; " for a, b in pairwise(starts)]
    return define(f"case {''.join(lines)}TRUE : {texts[row[-1]]}; esac") if lines else texts[row[0]]
