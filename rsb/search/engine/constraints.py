"""Linear constraints as further rows of the dual.

A constraint is one more neuron, whose interval ends at zero and whose output nothing reads. Its β is its multiplier, so
the optimiser, the tightening and the float64 check need to know nothing of it.
"""

from typing import NamedTuple

import numpy as np

from rsb.bounds.kernel import (
    NEURON_FIELDS,
    Folded,
    Objective,
    borrowed_scratch,
    compiled_state_size,
    reweigh,
    settle,
)
from rsb.compiled import (
    FAR_EXACT_BLOCK,
    WIDTH,
    Blocks,
    Workspace,
    allocate,
    blocks,
    borrow,
    charge,
    clear,
    copy,
    inlined,
    linked,
    load,
    narrowed,
    new,
    pointer,
    store,
)
from rsb.operators import kind_of

from .nodes import Frame, Node, dual_of, folded_of, heir_of, set_bound

_RELU = kind_of("relu")


class Constraints(NamedTuple):
    """Each row plus its bias is at most zero at every counterexample."""

    rows: Blocks  # float64, over the variables of a folded network that has no constraints
    bias: np.ndarray
    size: np.ndarray  # at least the sum of the magnitudes of a row's terms and its bias
    width: np.ndarray  # a step of the multiplier is inversely proportional to it
    owner: np.ndarray  # int32: the neuron that a cut holds down; -1 for another constraint
    beta: np.ndarray  # the multiplier to start from


@inlined
def _extend(target: np.ndarray, first: np.ndarray, second: np.ndarray, filler: float) -> None:
    for place in range(len(first)):
        target[place] = first[place]
    for place in range(len(target) - len(first)):
        target[len(first) + place] = second[place] if place < len(second) else filler


@linked
def _stacked(frame: Frame, plain: Folded, added: Blocks, neurons: int) -> tuple[Blocks, Blocks]:
    """The rows in float32 and in float64."""
    before, more = len(plain.rows.column), added.start[len(added.start) - 1]
    start, column = allocate(frame, neurons + 1, np.int32), allocate(frame, before + more, np.int32)
    for row in range(neurons + 1):
        own = min(row - plain.neurons, len(added.start) - 1)
        start[row] = plain.rows.start[row] if own < 0 else before + added.start[own]
    _extend(column, plain.rows.column, added.column, 0)
    values, exact = allocate(frame, len(column) * WIDTH, np.float32), allocate(frame, len(column) * WIDTH, np.float64)
    copy(pointer(plain.rows.values, 0), pointer(values, 0), before * WIDTH)
    copy(pointer(plain.exact_rows.values, 0), pointer(exact, 0), before * WIDTH)
    for at in range(0, more * WIDTH, WIDTH):
        store(exact, before * WIDTH + at, load(added.values, at))
        store(values, before * WIDTH + at, narrowed(load(added.values, at)))
    return Blocks(start, column, values), Blocks(start, column, exact)


@linked
def _transposed(frame: Frame, plain: Folded, rows: Blocks, space: Workspace) -> Blocks:
    """Each variable's blocks in the plain network, followed by those in the constraints."""
    variables, known, last = plain.inputs + len(rows.start) - 1, plain.columns, plain.inputs + plain.neurons
    ends, latest = borrow(space, variables, np.int32), borrow(space, variables, np.int32)
    start = allocate(frame, variables + 1, np.int32)
    for variable in range(variables):
        ends[variable], latest[variable] = 0, -1
    blocks.scatter(rows, plain.neurons, ends, latest, rows, False)
    start[0] = 0
    for variable in range(variables):
        own = known.start[min(variable + 1, last)] - known.start[min(variable, last)]
        start[variable + 1] = start[variable] + own + ends[variable]
        ends[variable], latest[variable] = start[variable] + own, -1
    count = np.int64(start[variables])
    columns = Blocks(start, allocate(frame, count, np.int32), allocate(frame, count * WIDTH, np.float32))
    for variable in range(last):
        shift = known.start[variable] - start[variable]
        for block in range(start[variable], ends[variable]):
            columns.column[block] = known.column[block + shift]
            store(columns.values, block * WIDTH, load(known.values, (block + shift) * WIDTH))
        clear(pointer(columns.values, ends[variable] * WIDTH), (start[variable + 1] - ends[variable]) * WIDTH)
    blocks.scatter(rows, plain.neurons, ends, latest, columns, True)
    return columns


@linked
def _widened(frame: Frame, plain: Objective, variables: int, growth: float) -> Objective:
    count, before = plain.rows.shape
    rows, exact = allocate(frame, (count, variables), np.float32), allocate(frame, (count, variables), np.float64)
    error = allocate(frame, count, np.float64)
    for row in range(count):
        error[row] = plain.error[row] * growth
        for i in range(variables):
            rows[row, i] = plain.rows[row, i] if i < before else 0
            exact[row, i] = plain.exact_rows[row, i] if i < before else 0
    return Objective(rows, exact, plain.bias, error)


@linked
def _frame_with(root: Frame, added: Constraints, space: Workspace) -> Frame:
    frame, plain, count = new(Frame), root.folded, len(added.bias)
    n, more = plain.neurons, -(-count // WIDTH) * WIDTH
    variables = plain.inputs + n + more
    growth = variables / (plain.inputs + n)  # every sum in the float64 check may have so many more terms
    rows, exact_rows = _stacked(frame, plain, added.rows, n + more)
    floats, doubles = allocate(frame, (4, n + more), np.float32), allocate(frame, (2, n + more), np.float64)
    kind, owner = allocate(frame, (n + more) // WIDTH, np.int8), allocate(frame, more, np.int32)
    bias, width, frame.own_bias, frame.layer_position = floats[0], floats[1], floats[2], floats[3]
    exact_bias, error, frame.sizes = doubles[0], doubles[1], allocate(frame, count, np.float64)
    _extend(bias, plain.bias, added.bias, 0)
    _extend(width, plain.width, added.width, 1)
    _extend(frame.own_bias, root.own_bias, root.sizes, 0)
    _extend(frame.layer_position, root.layer_position, root.sizes, 0)
    _extend(exact_bias, plain.exact_bias, added.bias, 0)
    _extend(error, plain.error, added.size, 0)
    _extend(frame.sizes, root.sizes, added.size, 0)
    _extend(owner, plain.cut_owner, added.owner, -1)
    for neuron in range(n + more):
        error[neuron] *= growth if neuron < n else 2.0**-50 * (variables + WIDTH)
        kind[neuron // WIDTH] = plain.kind[neuron // WIDTH] if neuron < n else _RELU
    frame.folded = Folded(
        plain.inputs, n + more, rows, _transposed(frame, plain, rows, space), bias, exact_rows, exact_bias, error, kind,
        width, plain.box, owner, plain.is_rounded, plain.ball,
    )  # fmt: skip
    frame.objective = _widened(frame, root.objective, variables, growth)
    charge(space.meter, FAR_EXACT_BLOCK, 2 * len(rows.column) + 8 * (len(rows.column) - len(plain.rows.column)))
    return frame


@linked
def constrained(parent: Node, constraints: Constraints, iterations: int, rate: float, space: Workspace) -> Node:
    """A bounded child that has these constraints in the place of its parent's."""
    child = heir_of(parent, _frame_with(parent.question.frame, constraints, space), space)
    folded, objective, shared = folded_of(child), child.frame.objective, parent.question.frame.folded.neurons
    child.path_bytes += 2 * 8 * len(folded.exact_rows.values)
    child.state = allocate(child, compiled_state_size(folded, len(objective.bias)), np.float32)
    clear(pointer(child.state, 0), len(child.state))
    for field in range(NEURON_FIELDS):
        source = pointer(parent.state, field * parent.frame.folded.neurons)
        copy(source, pointer(child.state, field * folded.neurons), shared)
    dual, weights = dual_of(child, space), dual_of(parent, space).weight
    for row in range(len(constraints.bias)):
        dual.lower[shared + row], dual.beta[shared + row] = -1.001 * constraints.size[row], constraints.beta[row]
    clear(dual.multiplier, folded.neurons)
    copy(pointer(folded.bias, 0), dual.z, folded.neurons)
    for row in range(len(objective.bias)):
        reweigh(objective, dual, row, weights[row])
    scratch = borrowed_scratch(space, len(child.state))
    set_bound(child, settle(folded, objective, scratch, child.state, iterations, rate), space)
    return child
