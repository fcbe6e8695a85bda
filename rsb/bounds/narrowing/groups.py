"""The folded rows laid out for sixteen bounds at once, one in each lane.

Eight neighbouring rows share one list of columns, so that one load feeds eight multiplications. Unlike the blocks of a
single bound, this wastes nothing on the zeros around a convolution's receptive field.
"""

from typing import NamedTuple

import numpy as np

from rsb.compiled import (
    FAR_EXACT_BLOCK,
    WIDTH,
    Blocks,
    Pointer,
    bits,
    inlined,
    kernel,
    load,
    lowest_bit,
    pointer,
    spend,
    splat,
    store,
)

GROUP = 8


class Groups(NamedTuple):
    start: np.ndarray  # int32 [groups + 1]: group g has the columns start[g] to start[g + 1]
    place: np.ndarray  # int32 [columns]: the variable of each, times WIDTH
    entries: np.ndarray  # float32 [columns * GROUP]
    exact_entries: np.ndarray  # float64


NO_GROUPS = Groups(np.zeros(1, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32), np.zeros(0))


def grouped(rows: Blocks, variables: int) -> Groups:
    """From float64 rows, whose number is a multiple of GROUP."""
    start, slots = np.zeros((len(rows.start) - 1) // GROUP + 1, np.int32), np.full(variables, -1, np.int32)
    fill_groups.call(rows, 0, start, slots, np.zeros(0, np.int32), np.zeros(0), False)
    place, exact = np.empty(start[-1], np.int32), np.zeros(int(start[-1]) * GROUP)
    slots[:] = -1
    fill_groups.call(rows, 0, start, slots, place, exact, True)
    spend(FAR_EXACT_BLOCK, 10 * int(rows.start[-1] - rows.start[0]))
    with np.errstate(over="ignore"):
        return Groups(start, place, exact.astype(np.float32), exact)


def joined(first: Groups, second: Groups) -> Groups:
    start = np.concatenate([first.start, second.start[1:] + first.start[-1]])
    return Groups(start, *(np.concatenate(pair) for pair in zip(first[1:], second[1:], strict=True)))


@kernel
def fill_groups(
    rows: Blocks, first: int, start: np.ndarray, slots: np.ndarray, place: np.ndarray, entries: np.ndarray, write: bool
) -> None:
    """Count each group's columns in `start`, and with `write` list them too. Groups before `first` are done."""
    used = start[first]
    for row in range(first * GROUP, len(rows.start) - 1):
        group = row // GROUP
        for block in range(rows.start[row], rows.start[row + 1]):
            pending = bits(~(load(rows.values, block * WIDTH) == 0))
            while pending:
                lane = lowest_bit(pending)
                pending &= pending - 1
                column = rows.column[block] + lane
                if slots[column] < start[group]:
                    slots[column] = used
                    used += 1
                if write:
                    place[slots[column]] = column * WIDTH
                    entries[slots[column] * GROUP + row % GROUP] = rows.values[block * WIDTH + lane]
        start[group + 1] = used


@inlined
def multiply(groups: Groups, group: int, bias: Pointer, point: Pointer, z: Pointer) -> None:
    """z = rows @ point + bias for one group. `point` and `z` hold one vector for each variable or row."""
    z0, z1, z2, z3 = splat(bias[0]), splat(bias[1]), splat(bias[2]), splat(bias[3])
    z4, z5, z6, z7 = splat(bias[4]), splat(bias[5]), splat(bias[6]), splat(bias[7])
    places = pointer(groups.place, 0)
    for column in range(np.intp(groups.start[group]), np.intp(groups.start[group + 1])):
        x, w = load(point, places[column]), pointer(groups.entries, column * GROUP)
        z0, z1, z2, z3 = z0 + x * w[0], z1 + x * w[1], z2 + x * w[2], z3 + x * w[3]
        z4, z5, z6, z7 = z4 + x * w[4], z5 + x * w[5], z6 + x * w[6], z7 + x * w[7]
    sums = z0, z1, z2, z3, z4, z5, z6, z7
    for member in range(GROUP):
        store(z, member * WIDTH, sums[member])


@inlined
def add_group(groups: Groups, entries: np.ndarray, group: int, scales: Pointer, target: Pointer) -> int:
    """target += scales @ rows for one group. Returns the number of columns read."""
    g0, g1, g2, g3 = load(scales, 0), load(scales, WIDTH), load(scales, 2 * WIDTH), load(scales, 3 * WIDTH)
    g4, g5, g6, g7 = load(scales, 4 * WIDTH), load(scales, 5 * WIDTH), load(scales, 6 * WIDTH), load(scales, 7 * WIDTH)
    if not bits(~(abs(g0) + abs(g1) + abs(g2) + abs(g3) + abs(g4) + abs(g5) + abs(g6) + abs(g7) == 0)):
        return 0
    places, first, end = pointer(groups.place, 0), np.intp(groups.start[group]), np.intp(groups.start[group + 1])
    for column in range(first, end):
        at, w = places[column], pointer(entries, column * GROUP)
        half = load(target, at) + g0 * w[0] + g1 * w[1] + g2 * w[2] + g3 * w[3]
        store(target, at, half + g4 * w[4] + g5 * w[5] + g6 * w[6] + g7 * w[7])
    return end - first  # type: ignore[return-value]
