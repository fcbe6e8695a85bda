"""Subproblems whose bounds are looked up. Nothing in a state then depends on the order of the splits above it."""

import numpy as np

from rsb.bounds.kernel import backward, enclose
from rsb.compiled import WIDTH, WORK, Workspace, allocate, copy, inlined, kernel, linked, pointer, retain

from .nodes import Node, Table, dual_of, heir_of
from .requests import Request, add_child

CLOSED_BOUND = 1e-9  # a table keeps only the open ones
WORK_OF_A_NEURON = 100_000


@inlined
def _row_of(table: Table, key: int) -> int:
    """-1 for a closed one. A binary search would miss the processor's cache at half of its steps."""
    word, bit = table.index[key // 32], 1 << key % 32
    row, earlier = word >> 32, word & bit - 1
    while earlier:
        row, earlier = row + 1, earlier & earlier - 1
    return row if word & bit else -1


@kernel
def look_up(node: Node, key: int, space: Workspace) -> None:
    """Make a new node the subproblem with this key. A closed one shows the root's intervals."""
    table, folded = node.question.table, node.frame.folded
    row, count = _row_of(table, key), len(table.neurons)
    node.key, node.bound, node.smallest, node.is_divisible, node.depth = key, CLOSED_BOUND, 0, True, 0
    rest = key
    while rest:
        node.depth, rest = node.depth + (rest % 3 > 0), rest // 3
    if row < 0:
        node.state = table.start
        return
    if not len(node.state):
        node.state = allocate(node, len(table.start), np.float32)
    node.bound, node.smallest = table.bounds[table.solved_by[row]], table.smallest[row]
    copy(pointer(table.start, 0), pointer(node.state, 0), len(node.state))
    dual, solution = dual_of(node, space), table.solutions[table.solved_by[row]]
    for place in range(count):
        j, digit, key = table.neurons[place], key % 3, key // 3
        dual.lower[j], dual.upper[j] = 0 if digit == 1 else dual.lower[j], 0 if digit == 2 else dual.upper[j]
        multiplier, coefficient = solution[place], solution[count + place]
        dual.low_slope[j] = multiplier / coefficient if coefficient > 0 else 0
        dual.beta[j] = multiplier - coefficient * (digit == 1) if digit else 0
        dual.z[j] = dual.mean_z[j] = solution[2 * count + place]
        dual.mean_h[j] = solution[3 * count + place]
    for j in range(0, folded.neurons, WIDTH):
        enclose(folded, dual, j)
    backward(folded, node.frame.objective, dual)


@linked
def split_by_table(node: Node, neuron: int, request: Request, space: Workspace) -> None:
    neurons, before, unit = node.question.table.neurons, space.meter[WORK], 1
    for other in neurons:
        unit *= 3 if other < neuron else 1
    for side in range(2):
        child = add_child(request, heir_of(node, retain(node.frame), space))
        child.choice = neuron
        look_up(child, node.key + (1 + side) * unit, space)
    space.meter[WORK] = before + 2 * WORK_OF_A_NEURON * (len(neurons) - node.depth)
