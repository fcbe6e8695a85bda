"""Writing a layer's pre-activations in terms of the inputs and the unstable neurons alone."""

import numpy as np

from rsb.compiled import (
    EXACT_BLOCK,
    ROW,
    WIDTH,
    Blocks,
    Lanes,
    bits,
    charge,
    inlined,
    kernel,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
)

STRETCH = 16 * WIDTH


@inlined
def extended(low: Lanes, high: Lanes, size: Lanes, values: Lanes, least: Lanes, most: Lanes) -> tuple[Lanes, ...]:
    """A row's least value, greatest value and greatest magnitude, with one more block."""
    at_least, at_most = values * least, values * most
    return low + minimum(at_least, at_most), high + maximum(at_least, at_most), size + (abs(at_least) + abs(at_most))


@kernel
def substitute(
    weight_start: np.ndarray,
    weight_column: np.ndarray,
    weight_values: np.ndarray,
    rows: np.ndarray,
    span: np.ndarray,
    known: Blocks,
    used: int,
    least: np.ndarray,
    most: np.ndarray,
    work: np.ndarray,
    marks: np.ndarray,
    extent: np.ndarray,
    budget: int,
    meter: np.ndarray,
) -> tuple[int, int]:
    """Append the given rows of a CSR weight matrix, each times the expressions of its variables, to `known`.

    Variable i is the sum of the blocks span[i, 0] to span[i, 1] of `known`, of which `used` are in use. For each row
    done, `known.start` gets the end of its blocks and `extent` its least value, greatest value and greatest
    magnitude for folded variables between `least` and `most`. `work` is zero before and after, and so is `marks`,
    which has a byte for each STRETCH of it.
    Stops early when `known` may overflow or `budget` blocks are read. Returns the rows done and the new `used`.
    """
    for done in range(len(rows)):
        if budget < 0 or used + len(work) // WIDTH > len(known.column):
            return done, used
        first, last = len(work), -1
        for entry in range(weight_start[rows[done]], weight_start[rows[done] + 1]):
            variable, scale = weight_column[entry], weight_values[entry]
            begin, end = span[variable, 0], span[variable, 1]
            if begin < end:
                first, last = min(first, known.column[begin]), max(last, known.column[end - 1])
                budget -= end - begin
                charge(meter, EXACT_BLOCK, end - begin)
                for block in range(begin, end):
                    column = known.column[np.uintp(block)]
                    marks[np.uintp(column) // np.uintp(STRETCH)] = 1
                    store(work, column, load(work, column) + scale * load(known.values, block * WIDTH))
        charge(meter, ROW, weight_start[rows[done] + 1] - weight_start[rows[done]])
        low = high = size = splat(0.0)
        for stretch in range(first // STRETCH, last // STRETCH + 1):
            end = min((stretch + 1) * STRETCH, last + 1) if marks[stretch] else 0
            marks[stretch] = 0
            for column in range(max(stretch * STRETCH, first), end, WIDTH):
                values = load(work, column)
                if bits(~(values == 0)):
                    low, high, size = extended(low, high, size, values, load(least, column), load(most, column))
                    known.column[used] = column
                    store(known.values, used * WIDTH, values)
                    store(work, column, 0)
                    used += 1
        known.start[done] = used
        extent[done, 0], extent[done, 1], extent[done, 2] = total(low), total(high), total(size)
    return len(rows), used
