"""The expressions of a convolution's sums. A window's filters share one list of blocks, its receptive field."""

from typing import NamedTuple

import numpy as np

from rsb.bounds.kernel import extended
from rsb.compiled import (
    FAR_EXACT_BLOCK,
    PRODUCT,
    WIDTH,
    Blocks,
    Pointer,
    aligned_zeros,
    charge,
    clear,
    inlined,
    kernel,
    load,
    lowest_bit,
    pointer,
    routine,
    splat,
    store,
    total,
)
from rsb.formats import SharedWeights

RUN = 64  # terms that are summed in registers; short runs round less, and stay in the nearest cache
_GROUP = 8  # filters that one load feeds
_WORD = 32  # blocks of columns, for each word of `touched`


class _Memory(NamedTuple):
    touched: np.ndarray  # a bit for each block of columns; zero between windows
    cursor: np.ndarray  # for each block of columns; likewise
    listed: np.ndarray  # the blocks of columns that a window touches
    term: np.ndarray  # of each source block, in the order of their columns
    block: np.ndarray
    packed: np.ndarray  # [RUN, WIDTH]
    sums: np.ndarray  # [filters, WIDTH]
    extents: np.ndarray  # [filters, 3, WIDTH]


class Convolving:
    """One convolution, given the spans of the variables that it reads and the number of folded variables."""

    def __init__(self, weight: SharedWeights, span: np.ndarray, width: int) -> None:
        (terms, count), lengths = weight.data.shape, np.diff(span[weight.indices])
        most_read = min(terms * int(lengths.max(initial=0)), weight.repeats * int(lengths.sum()))  # by one window
        self._sources, self._span, self._count = weight.sources, span, count
        wide = np.pad(weight.data, ((0, 0), (0, -count % _GROUP)))
        self._filters = np.ascontiguousarray(wide.reshape(terms, -1, _GROUP).swapaxes(0, 1))
        blocks = width // WIDTH
        self.most_in_a_window = count * min(blocks, most_read)
        self._memory = _Memory(
            np.zeros(blocks // _WORD + 1, np.int64), *np.zeros((2, blocks), np.int32),
            *np.empty((2, most_read), np.int32),
            *(aligned_zeros(size * WIDTH, float) for size in (RUN, wide.shape[1], 3 * count)),
        )  # fmt: skip

    def __call__(
        self, done: int, known: Blocks, used: int, least: np.ndarray, most: np.ndarray, extent: np.ndarray, budget: int,
        meter: np.ndarray,
    ) -> tuple[int, int]:  # fmt: skip
        """As `substitute`, from the row `done` on, in whole windows."""
        sources = self._sources[done // self._count :]
        room = len(known.column) - self.most_in_a_window
        return _convolve(
            sources, self._filters, self._count, self._span, known, used, room, least, most, extent, self._memory,
            budget, meter,
        )  # fmt: skip


@routine
def _sort_by_column(sources: Pointer, terms: int, span: np.ndarray, known: Blocks, memory: _Memory) -> int:
    """Returns how many blocks of columns are listed. The cursor of each is left at the end of its source blocks."""
    listed = 0
    for turn in range(2):
        for term in range(terms):
            variable = sources[term]
            for block in range(span[variable, 0], span[variable, 1] if variable >= 0 else 0):
                column = np.uintp(known.column[np.uintp(block)]) // np.uintp(WIDTH)
                if turn:
                    memory.term[memory.cursor[column]], memory.block[memory.cursor[column]] = term, block
                else:
                    memory.touched[column // np.uintp(_WORD)] |= 1 << np.intp(column % np.uintp(_WORD))
                memory.cursor[column] += 1
        start = 0
        for word in range(0 if turn else len(memory.touched)):
            pending, memory.touched[word] = memory.touched[word], 0
            while pending:
                found = word * _WORD + lowest_bit(pending)
                pending &= pending - 1
                memory.listed[listed], listed = found, listed + 1
                memory.cursor[found], start = start, start + memory.cursor[found]
    return listed


@inlined
def _add_run(filters: Pointer, terms: Pointer, packed: Pointer, count: int, sums: Pointer) -> None:
    z0 = z1 = z2 = z3 = z4 = z5 = z6 = z7 = splat(0.0)
    for entry in range(count):
        x, w = load(packed, entry * WIDTH), pointer(filters, terms[entry] * _GROUP)
        z0, z1, z2, z3 = z0 + x * w[0], z1 + x * w[1], z2 + x * w[2], z3 + x * w[3]
        z4, z5, z6, z7 = z4 + x * w[4], z5 + x * w[5], z6 + x * w[6], z7 + x * w[7]
    run = z0, z1, z2, z3, z4, z5, z6, z7
    for member in range(_GROUP):
        store(sums, member * WIDTH, load(sums, member * WIDTH) + run[member])


@kernel
def _convolve(
    sources: np.ndarray, filters: np.ndarray, count: int, span: np.ndarray, known: Blocks, used: int, room: int,
    least: np.ndarray, most: np.ndarray, extent: np.ndarray, memory: _Memory, budget: int, meter: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    groups, terms, _ = filters.shape
    packed, extents = pointer(memory.packed, 0), pointer(memory.extents, 0)
    for window in range(len(sources)):
        if budget < 0 or used > room:
            return window * count, used
        listed, first = _sort_by_column(pointer(sources, window * terms), terms, span, known, memory), 0
        clear(extents, 3 * count * WIDTH)
        for place in range(listed):
            column = memory.listed[place]
            end, memory.cursor[column] = memory.cursor[column], 0
            clear(pointer(memory.sums, 0), groups * _GROUP * WIDTH)
            for start in range(first, end, RUN):
                length = min(RUN, end - start)
                for entry in range(length):
                    store(packed, entry * WIDTH, load(known.values, np.intp(memory.block[start + entry]) * WIDTH))
                for group in range(groups):
                    own, sums = pointer(filters, group * terms * _GROUP), pointer(memory.sums, group * _GROUP * WIDTH)
                    _add_run(own, pointer(memory.term, start), packed, length, sums)
            first, lowest, highest = end, load(least, column * WIDTH), load(most, column * WIDTH)
            for row in range(count):
                values, own = load(memory.sums, row * WIDTH), pointer(extents, 3 * row * WIDTH)
                known.column[used + row * listed + place] = column * WIDTH
                store(known.values, (used + row * listed + place) * WIDTH, values)
                ends = extended(load(own, 0), load(own, WIDTH), load(own, 2 * WIDTH), values, lowest, highest)
                for which in range(3):
                    store(own, which * WIDTH, ends[which])
        for row in range(count):
            used += listed
            known.start[window * count + row] = used
            for which in range(3):
                extent[window * count + row, which] = total(load(extents, (3 * row + which) * WIDTH))
        budget -= first * groups
        charge(meter, PRODUCT, first * groups * _GROUP)
        charge(meter, FAR_EXACT_BLOCK, first + count * listed)
    return len(sources) * count, used
