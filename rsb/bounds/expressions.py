"""Each variable of a network as an affine expression in the folded variables, with its rounding error."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rsb.compiled import FAR_EXACT_BLOCK, METER, WIDTH, Blocks, padded, spend
from rsb.formats import Affine, Convolution, Network
from rsb.support import Deadline

from .kernel import STRETCH, substitute
from .large import RUN, Convolving, ErrorNorms

MAX_BLOCKS = 1 << 24  # 2 GiB of float64
_FEWEST_BLOCKS_TO_COMPACT = 1 << 21
ROUNDING = 2.0**-52  # twice the unit roundoff, which covers the second-order terms
UNDERFLOW = 1e-300  # more than all products of a row can lose by it
_BLOCKS_BETWEEN_DEADLINE_CHECKS = 1 << 23


class TooDense(Exception):
    """The expressions that are in use would pass MAX_BLOCKS."""


@dataclass(frozen=True)
class Rows:
    """Affine functions of the folded variables."""

    matrix: Blocks
    bias: np.ndarray
    intervals: np.ndarray  # [rows, 2], by interval arithmetic
    size: np.ndarray  # the sum of the magnitudes of all terms
    error: np.ndarray  # the distance to the network's own function
    first_block: int  # where `matrix` lies among all expressions
    error_length: float = np.inf  # Euclidean, of all the rows' errors


class Expressions:
    def __init__(self, network: Network, deadline: Deadline) -> None:
        self._deadline, variables = deadline, network.output.weight.shape[1]
        self._norms, self._error_length = ErrorNorms() if network.is_large else None, np.inf
        self._last_reader = np.zeros(variables, np.int32)  # the number of variables before it
        for affine in (*network.layers, network.output) if network.is_large else ():
            self._last_reader[affine.weight.indices] = affine.weight.shape[1]
        self._column, self._values, self._used = np.empty(0, np.int32), np.empty(0), 0
        self._span = np.zeros((variables, 2), np.int32)
        self._constant, self._size, self._error = np.zeros((3, variables))
        self._least, self._most = np.zeros(0), np.zeros(0)

    @property
    def width(self) -> int:
        """The number of folded variables so far."""
        return len(self._least)

    @property
    def errors(self) -> np.ndarray:
        """Of each variable's expression."""
        return self._error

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
        self._error[variables], self._error_length = rows.error[which], rows.error_length

    def close(self, layer: Affine) -> None:
        """After a layer's variables are made. Its `Rows` may not be read any more."""
        if self._norms is not None:
            count, first = layer.weight.shape
            self._norms.add(first, self._error[first : first + count], self._error_length)
            self._span[: first + count][self._last_reader[: first + count] <= first] = 0
            if self._used > max(2 * np.diff(self._span[: first + count]).sum(), _FEWEST_BLOCKS_TO_COMPACT):
                self._compact()
        self._error_length = np.inf

    def substitute(self, affine: Affine, which: np.ndarray, allowance: np.ndarray | float = 0.0) -> Rows:
        """`which` must be all rows of a convolution. `allowance` is what a run's rounding adds to each of all rows."""
        weight, first_block, (append, most_at_once) = affine.weight, self._used, self._appender(affine, which)
        start, extent = np.empty(len(which) + 1, np.int32), np.empty((len(which), 3))
        start[0], done = first_block, 0
        while done < len(which):
            self._deadline.check()
            self._reserve(most_at_once)
            known = Blocks(start[done + 1 :], self._column, self._values)
            more, self._used = append(done, known, self._used, self._least, self._most, extent[done:])
            done += more

        read, magnitude, terms, length = slice(weight.shape[1]), affine.magnitude, affine.terms, np.inf
        if isinstance(affine, Convolution):
            bias, terms = affine.weight.times(self._constant[read], RUN), RUN + terms // RUN + 1
        else:
            bias = (weight @ self._constant[read] + affine.bias)[which]
        error, own = (
            magnitude @ self._error[read],
            ROUNDING * (terms + 2) * (magnitude @ self._size[read] + np.abs(affine.bias)) + allowance,
        )
        underflow = UNDERFLOW * (magnitude @ (self._size + self._error > 0)[read] > 0)
        if self._norms is not None:
            error, length = self._norms.passed_on(affine, error, own + underflow)
        error = (error + own + underflow)[which]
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
        return Rows(matrix, bias, intervals, size, error, first_block, length)

    def _appender(self, affine: Affine, which: np.ndarray) -> tuple[Callable[..., tuple[int, int]], int]:
        """What appends the next rows, and the most blocks that it adds in one step."""
        limits = _BLOCKS_BETWEEN_DEADLINE_CHECKS, METER.counts
        if isinstance(affine, Convolution):
            convolving = Convolving(affine.weight, self._span, self.width)
            return partial(convolving, budget=limits[0], meter=limits[1]), convolving.most_in_a_window
        weight, memory = affine.weight, (np.zeros(self.width), np.zeros(self.width // STRETCH + 1, np.uint8))
        csr = weight.indptr.astype(np.int32, copy=False), weight.indices.astype(np.int32, copy=False), weight.data

        def append(
            done: int, known: Blocks, used: int, least: np.ndarray, most: np.ndarray, extent: np.ndarray
        ) -> tuple[int, int]:
            return substitute(*csr, which[done:], self._span, known, used, least, most, *memory, extent, *limits)

        return append, self.width // WIDTH

    def _compact(self) -> None:
        """Move the expressions that are still in use to the front."""
        live = np.flatnonzero(np.diff(self._span)[:, 0])
        live = live[np.argsort(self._span[live, 0])]
        (begin, end), values = self._span[live].T, self._values.reshape(-1, WIDTH)
        new_end = np.cumsum(end - begin)
        self._span[live], shift = np.column_stack([new_end - (end - begin), new_end]), end - new_end
        firsts = np.flatnonzero(np.diff(shift, prepend=0))  # of the runs that move together
        for first, last in zip(firsts.tolist(), (np.append(firsts[1:], len(live)) - 1).tolist(), strict=False):
            old, new = slice(begin[first], end[last]), slice(begin[first] - shift[first], new_end[last])
            self._column[new], values[new] = self._column[old], values[old]
        self._used = int(new_end.max(initial=0))
        spend(FAR_EXACT_BLOCK, self._used)

    def _reserve(self, blocks: int) -> None:
        needed = self._used + blocks
        if needed > MAX_BLOCKS:
            raise TooDense
        if needed > len(self._column):  # memory that is never written costs nothing
            capacity = min(max(8 * needed, 1 << 16 if self._norms is None else MAX_BLOCKS), MAX_BLOCKS)
            column, values = np.empty(capacity, np.int32), np.empty(capacity * WIDTH)
            column[: self._used] = self._column[: self._used]
            values[: self._used * WIDTH] = self._values[: self._used * WIDTH]
            self._column, self._values = column, values
