"""Each variable of a network as an affine expression in the folded variables, with its rounding error."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from rsb.compiled import CALL, METER, WIDTH, Blocks, padded, spend
from rsb.formats import Affine
from rsb.support import Deadline, InputError

from .kernel import substitute

MAX_BLOCKS = 1 << 22  # 512 MiB of float64
ROUNDING = 2.0**-52  # twice the unit roundoff, which covers the second-order terms
_UNDERFLOW = 1e-300  # more than all products of a row can lose by it
_BLOCKS_BETWEEN_DEADLINE_CHECKS = 1 << 23


@dataclass(frozen=True)
class Rows:
    """Affine functions of the folded variables."""

    matrix: Blocks
    bias: np.ndarray
    intervals: np.ndarray  # [rows, 2], by interval arithmetic
    size: np.ndarray  # the sum of the magnitudes of all terms
    error: np.ndarray  # the distance to the function in exact arithmetic
    first_block: int  # where `matrix` lies among all expressions


class Expressions:
    def __init__(self, variables: int, deadline: Deadline) -> None:
        self._deadline = deadline
        self._column, self._values, self._used = np.empty(0, np.int32), np.empty(0), 0
        self._span = np.zeros((variables, 2), np.int32)
        self._constant, self._size, self._error = np.zeros((3, variables))
        self._least, self._most = np.zeros(0), np.zeros(0)

    @property
    def width(self) -> int:
        """The number of folded variables so far."""
        return len(self._least)

    def introduce(
        self, variables: np.ndarray, least: np.ndarray, most: np.ndarray, scale: np.ndarray | float = 1.0
    ) -> None:
        """Make each variable a multiple of a new folded variable that lies between `least` and `most`."""
        count, slots = len(variables), self.width + np.arange(len(variables))
        self._reserve(count)
        blocks = self._used + np.arange(count)
        self._values[self._used * WIDTH : (self._used + count) * WIDTH] = 0
        self._values[blocks * WIDTH + slots % WIDTH] = scale
        self._column[blocks] = slots - slots % WIDTH
        self._span[variables] = np.stack([blocks, blocks + 1], axis=1)
        self._size[variables] = np.abs(scale) * np.maximum(np.abs(least), np.abs(most))
        self._used += count
        spare = np.zeros(padded(count) - count)
        self._least, self._most = np.concatenate([self._least, least, spare]), np.concatenate([self._most, most, spare])

    def shift(self, variables: np.ndarray, constant: np.ndarray) -> None:
        self._constant[variables] += constant
        self._size[variables] += np.abs(constant)

    def fix(self, variables: np.ndarray, least: np.ndarray, most: np.ndarray, is_exact: bool) -> None:
        """Make the variables constants, known to lie between `least` and `most`, or within a rounding of there."""
        self._constant[variables], self._size[variables] = least / 2 + most / 2, np.maximum(-least, most)
        self._error[variables] = most - least + (0 if is_exact else 8 * ROUNDING * self._size[variables])

    def pass_through(self, variables: np.ndarray, rows: Rows, which: np.ndarray) -> None:
        """Make the variables equal to some of the rows, as an active ReLU is."""
        start = rows.first_block + rows.matrix.start
        self._span[variables] = np.stack([start[which], start[which + 1]], axis=1)
        self._constant[variables], self._size[variables] = rows.bias[which], rows.size[which]
        self._error[variables] = rows.error[which]

    def substitute(self, affine: Affine, which: np.ndarray) -> Rows:
        weight, first_block = affine.weight, self._used
        start, extent, work = np.empty(len(which) + 1, np.int32), np.empty((len(which), 3)), np.zeros(self.width)
        start[0], done = first_block, 0
        csr = weight.indptr.astype(np.int32, copy=False), weight.indices.astype(np.int32, copy=False), weight.data
        while done < len(which):
            self._deadline.check()
            self._reserve(self.width // WIDTH)
            known = Blocks(start[done + 1 :], self._column, self._values)
            more, self._used = substitute(
                *csr, which[done:], self._span, known, self._used, self._least, self._most, work, extent[done:],
                _BLOCKS_BETWEEN_DEADLINE_CHECKS, METER.counts,
            )  # fmt: skip
            done += more

        spend(CALL, 150)
        known_variables = slice(weight.shape[1])
        magnitude = csr_array((np.abs(weight.data), weight.indices, weight.indptr), weight.shape)
        bias = (weight @ self._constant[known_variables] + affine.bias)[which]
        summed = magnitude @ self._size[known_variables] + np.abs(affine.bias)
        error = (magnitude @ self._error[known_variables] + ROUNDING * (np.diff(weight.indptr) + 2) * summed)[which]
        error += _UNDERFLOW * (magnitude @ (self._size + self._error > 0)[known_variables] > 0)[which]
        size = extent[:, 2] + np.abs(bias)
        slack = error + ROUNDING * (self.width + 2) * size
        if not np.isfinite(slack).all():
            raise OverflowError("the network's values on this box pass the range of float64")
        intervals = np.stack([extent[:, 0] + bias - slack, extent[:, 1] + bias + slack], axis=1)
        matrix = Blocks(
            start - np.int32(first_block),
            self._column[first_block : self._used],
            self._values[first_block * WIDTH : self._used * WIDTH],
        )
        return Rows(matrix, bias, intervals, size, error, first_block)

    def _reserve(self, blocks: int) -> None:
        needed = self._used + blocks
        if needed > MAX_BLOCKS:
            raise InputError(f"the network is too large: its folded form passes {MAX_BLOCKS * WIDTH:,} weights")
        if needed > len(self._column):
            capacity = min(max(8 * needed, 1 << 16), MAX_BLOCKS)  # memory that is never written costs nothing
            column, values = np.empty(capacity, np.int32), np.empty(capacity * WIDTH)
            column[: self._used] = self._column[: self._used]
            values[: self._used * WIDTH] = self._values[: self._used * WIDTH]
            self._column, self._values = column, values
