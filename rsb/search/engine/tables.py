"""Subproblems whose bounds are looked up. Nothing in a state then depends on the order of the splits above it."""

import numpy as np

from rsb.bounds.kernel import backward, enclose
from rsb.compiled import WIDTH, WORK, Workspace, copy, inlined, kernel, linked, pointer

from .nodes import Node, copy_of, dual_of
from .requests import Request, add_child

CLOSED_BOUND = 1e-9  # a table keeps only the open ones
WORK_OF_A_NEURON = 100_000


@inlined
def _row_of(keys: np.ndarray, key: int) -> int:
    """-1 if it is not among them."""
    row, count = 0, len(keys)
    while count > 1:
        half = count // 2
        row, count = row + half * (keys[row + half] <= key), count - half
    return row if keys[row] == key else -1


@kernel
def look_up(node: Node, key: int, space: Workspace) -> None:
    """Make a new node the subproblem with this key."""
    table, folded = node.question.table, node.frame.folded
    row, count = _row_of(table.keys, key), len(table.neurons)
    node.key, node.bound, node.smallest, node.is_divisible, node.depth = key, CLOSED_BOUND, 0, True, 0
    rest = key
    while rest:
        node.depth, rest = node.depth + (rest % 3 > 0), rest // 3
    if row < 0:
        return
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
        child = add_child(request, copy_of(node, space))
        child.choice = neuron
        look_up(child, node.key + (1 + side) * unit, space)
    space.meter[WORK] = before + 2 * WORK_OF_A_NEURON * (len(neurons) - node.depth)
