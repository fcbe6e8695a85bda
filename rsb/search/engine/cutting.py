"""The move `Cut`."""

import numpy as np

from rsb.bounds.kernel import BETA_STEP, borrowed_scratch, is_curved
from rsb.bounds.narrowing import average_point, write_facets
from rsb.bounds.propagation import ranges_of
from rsb.certificates import is_noting
from rsb.compiled import CUT, STREAM, WIDTH, Blocks, Workspace, borrow, charge, copy, linked, pointer, routine

from .constraints import Constraints, constrained
from .nodes import MOST_PATH_BYTES, Node, copy_of, dual_of, folded_of
from .noting import note_cuts

_AVERAGED, _AVERAGING_RATE = 10, 0.3  # iterations, and their step, that give the point to cut off
_LEAST_VIOLATION = 1e-3  # of the neuron's upper end
_MULTIPLIER_STEP = 0.35  # of the neuron's stake
_RATE = 0.6
_LEAST_SHARE = 0.2  # of the multipliers of its neuron's cuts, for a cut to be kept
_BISECTIONS = 24


@linked
def _facets(node: Node, neurons: np.ndarray, space: Workspace) -> tuple[Blocks, np.ndarray]:
    """For each of some ReLUs, the facet that is lowest at the relaxation's minimiser, as `write_facets` gives it."""
    folded, count = folded_of(node), len(neurons)
    variables, size = folded.inputs + folded.neurons, count
    ranges, point = ranges_of(folded, node.state, space), borrow(space, variables, np.float64)
    scratch = borrowed_scratch(space, len(node.state))
    average_point(folded, node.frame.objective, scratch, node.state, _AVERAGED, _AVERAGING_RATE, point)
    for i in range(variables):
        point[i] = min(max(point[i], ranges.least[i]), ranges.most[i])
    for neuron in neurons:
        size += folded.rows.start[neuron + 1] - folded.rows.start[neuron]
    start, found = borrow(space, count + 1, np.int32), borrow(space, (count, 3), np.float64)
    start[0], rows = 0, Blocks(start, borrow(space, size, np.int32), borrow(space, size * WIDTH, np.float64))
    write_facets(folded, neurons, ranges.least, ranges.most, pointer(point, 0), rows, found, space.meter)
    return rows, found


@routine
def _threshold(promise: np.ndarray, most: int) -> float:
    """The highest that at least `most` of the numbers pass, or zero."""
    low, high = 0.0, 0.0
    for value in promise:
        high = max(high, value)
    for _ in range(_BISECTIONS if len(promise) > most else 0):
        middle, count = (low + high) / 2, 0
        for value in promise:
            count += value > middle
        low, high = (middle, high) if count >= most else (low, middle)
    return low


@linked
def _append(rows: Blocks, row: int, source: Blocks, source_row: int) -> None:
    first, length = source.start[source_row], source.start[source_row + 1] - source.start[source_row]
    rows.start[row + 1] = rows.start[row] + length
    for block in range(length):
        rows.column[rows.start[row] + block] = source.column[first + block]
    copy(pointer(source.values, first * WIDTH), pointer(rows.values, rows.start[row] * WIDTH), length * WIDTH)


@linked
def cut(node: Node, most: int, iterations: int, space: Workspace) -> Node:
    """The child is as its parent if no cut is found."""
    folded, dual, n = node.frame.folded, dual_of(node, space), node.question.frame.folded.neurons
    neurons, stake, count, stakes, counted = borrow(space, n, np.int64), borrow(space, n, np.float64), 0, 0.0, 0
    for k in range(n):
        stake[k] = dual.held[k] - dual.coefficient[folded.inputs + k]  # what the bound gains as the output is held down
        stakes, counted = stakes + abs(stake[k]) * folded.width[k], counted + (stake[k] != 0)
        neurons[count] = k
        count += dual.lower[k] < 0 < dual.upper[k] and stake[k] > 0 and not is_curved(folded, k)
    if not count or node.path_bytes > MOST_PATH_BYTES:
        return copy_of(node, space)
    (facets, found), promise = _facets(node, neurons[:count], space), borrow(space, count, np.float64)
    for k in range(count):
        is_violated = found[k, 1] > _LEAST_VIOLATION * dual.upper[neurons[k]]
        promise[k] = found[k, 1] * stake[neurons[k]] if is_violated else 0.0
    threshold, earlier = _threshold(promise, most), len(node.frame.sizes)
    charge(space.meter, STREAM, 4 * n + _BISECTIONS * count // 4)

    size = len(facets.column) + len(folded.rows.column) - folded.rows.start[n]
    start, owner = borrow(space, earlier + count + 1, np.int32), borrow(space, earlier + count, np.int32)
    start[0], rows = 0, Blocks(start, borrow(space, size, np.int32), borrow(space, size * WIDTH, np.float64))
    numbers, row = borrow(space, (4, earlier + count), np.float64), 0
    bias, sizes, width, beta = numbers[0], numbers[1], numbers[2], numbers[3]
    places = borrow(space, earlier, np.int64)
    for k in range(earlier):
        owner[row], beta[row] = folded.cut_owner[k], dual.beta[n + k]
        if owner[row] < 0 or beta[row] > _LEAST_SHARE * dual.held[owner[row]]:
            _append(rows, row, folded.exact_rows, n + k)
            places[row] = k
            bias[row], sizes[row], width[row] = folded.exact_bias[n + k], node.frame.sizes[k], folded.width[n + k]
            row += 1
    kept = row
    for k in range(count):  # in the neurons' order, as neighbours read the same variables
        if promise[k] > threshold and row - kept < most:
            _append(rows, row, facets, k)
            bias[row], sizes[row], owner[row], beta[row] = found[k, 0], found[k, 2], neurons[k], 0
            width[row] = BETA_STEP * stakes / counted / (_MULTIPLIER_STEP * stake[neurons[k]])
            row += 1
    if row == kept:
        return copy_of(node, space)
    charge(space.meter, CUT, row - kept)
    rows = Blocks(start[: row + 1], rows.column, rows.values)
    if is_noting(pointer(space.meter, 0)):
        note_cuts(node, places[:kept], rows, owner[:row], space)
    return constrained(
        node, Constraints(rows, bias[:row], sizes[:row], width[:row], owner[:row], beta[:row]), iterations, _RATE, space
    )
