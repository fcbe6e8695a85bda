"""The rows of a folded network on a device, in stages whose neurons read only earlier stages."""

import numpy as np
import torch
from torch import Tensor

from rsb.bounds.kernel import Folded
from rsb.compiled import WIDTH, Blocks, densify

from .memory import uploaded

_MOST_ZEROS, _SMALL = 16, 1 << 22  # a stage is dense with up to so many entries for each stored one, or in all


class Stage:
    """Tensors are [members, variables] or, for `multipliers` and z, [members, this stage's neurons]."""

    def __init__(self, matrix: Blocks, neurons: slice, device: str) -> None:
        self.neurons, rows = neurons, _part(matrix, neurons)
        first, end = (int(rows.column.min()), int(rows.column.max()) + WIDTH) if len(rows.column) else (0, WIDTH)
        self._columns, rows = slice(first, end), rows._replace(column=rows.column - first)
        shape = neurons.stop - neurons.start, end - first
        if shape[0] * shape[1] <= max(_MOST_ZEROS * len(rows.values), _SMALL):
            self._rows = uploaded(densify(rows, shape[1]), device)
            self._transposed = self._rows.T
        else:
            block, lane = np.nonzero(values := rows.values.reshape(-1, WIDTH))
            places = uploaded(np.stack([_row_of_each_block(rows)[block], rows.column[block] + lane]), device)
            entries = uploaded(values[block, lane], device)
            self._rows = torch.sparse_coo_tensor(places, entries, shape, check_invariants=False).coalesce()
            self._transposed = self._rows.t().coalesce()

    def add_rows(self, multipliers: Tensor, coefficient: Tensor) -> None:
        coefficient[:, self._columns].add_(_times(multipliers, self._transposed))

    def z_at(self, point: Tensor) -> Tensor:
        """Without the bias."""
        return _times(point[:, self._columns], self._rows)


def stages_of(folded: Folded, device: str, first: int = 0) -> list[Stage]:
    """For the neurons from `first` on."""
    start, firsts = folded.rows.start, [first]
    for vector in range(first, folded.neurons, WIDTH):
        if folded.rows.column[start[vector] : start[vector + WIDTH]].max(initial=-1) >= folded.inputs + firsts[-1]:
            firsts.append(vector)
    spans = map(slice, firsts, [*firsts[1:], folded.neurons])
    return [Stage(folded.rows, span, device) for span in spans if span.start < span.stop]


def _times(vectors: Tensor, matrix: Tensor) -> Tensor:
    """vectors @ matrix.T. torch takes a sparse factor on the left."""
    return torch.sparse.mm(matrix, vectors.T.contiguous()).T if matrix.is_sparse else vectors @ matrix.T


def _part(matrix: Blocks, rows: slice) -> Blocks:
    start = matrix.start[rows.start : rows.stop + 1]
    first, end = int(start[0]), int(start[-1])
    return Blocks(start - start[0], matrix.column[first:end], matrix.values[first * WIDTH : end * WIDTH])


def _row_of_each_block(matrix: Blocks) -> np.ndarray:
    return np.repeat(np.arange(len(matrix.start) - 1), np.diff(matrix.start))
