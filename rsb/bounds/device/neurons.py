"""The neurons of a batch: their intervals, and the lines that enclose them."""

from copy import copy
from itertools import groupby
from typing import Self

import numpy as np
import torch
from torch import Tensor

from rsb.bounds.kernel import Folded, view
from rsb.compiled import WIDTH
from rsb.operators import OPERATORS
from rsb.operators.linked import line_table

from .memory import uploaded

Fields = dict[str, Tensor]

_OF_A_STATE = (
    "lower", "upper", "low_slope", "tangent", "beta", "high_slope", "high_shift", "low_knee", "high_knee", "held",
)  # fmt: skip
_TRAITS = np.array([(known.is_rectifier, known.is_linked, known.stake) for known in OPERATORS], np.float32)


class Neurons:
    """`fields` are those of `Dual` that the lines depend on, with `bias` and `width`.

    Each is [members, neurons], or [1, neurons] where all members share it.
    """

    def __init__(self, folded: Folded, state: np.ndarray, device: str) -> None:
        kinds, dual = folded.kind.repeat(WIDTH), view(folded, state)._asdict()
        arrays = np.array([*map(dual.get, _OF_A_STATE), folded.bias, folded.width])[:, None]
        self.fields: Fields = dict(zip((*_OF_A_STATE, "bias", "width"), uploaded(arrays, device), strict=True))
        is_rectifier, is_linked, self.stake = uploaded(_TRAITS[kinds].T, device)
        self.is_rectifier, self.is_linked = is_rectifier > 0, is_linked > 0

        self._runs: list[tuple[slice, int, Fields]] = []  # of one kind each
        end = 0
        for kind, run in groupby(kinds.tolist()):
            span = slice(end, end := end + len(list(run)))
            table = line_table(OPERATORS[kind], kind, arrays[0, :, span], arrays[1, :, span])
            self._runs.append((span, kind, {name: uploaded(array, device) for name, array in table.items()}))

    @property
    def turn(self) -> Tensor:
        """What is learned of the lines: α for a ReLU, and the tangent for all others."""
        return self.fields["low_slope"].where(self.is_rectifier, self.fields["tangent"])

    def lines(self, turn: Tensor) -> Tensor:
        """[4, members, neurons]: the slope and the shift of the line below, and then of the line above."""
        lines = turn.new_empty(4, *turn.shape)
        for span, kind, table in self._runs:
            below, above = OPERATORS[kind].batched_lines(self._own(span, turn) | table)
            for target, part in zip(lines[:, :, span], (*below, *above), strict=True):
                target.copy_(part)
        return lines

    def within(self, lower: Tensor, upper: Tensor) -> Self:
        """On narrower intervals, which may differ from the present ones only at ReLUs and identities."""
        above, below, narrowed = upper.clamp(min=0), lower.clamp(max=0), copy(self)
        chord = torch.where(above > 0, above / (above - below), 0)
        narrowed.fields = self.fields | {"lower": lower, "upper": upper}
        for name, part in ("high_slope", chord), ("high_shift", -chord * below):
            narrowed.fields[name] = part.where(self.is_rectifier, self.fields[name])
        return narrowed

    def _own(self, span: slice, turn: Tensor) -> Fields:
        return {name: field[:, span] for name, field in (self.fields | {"low_slope": turn, "tangent": turn}).items()}
