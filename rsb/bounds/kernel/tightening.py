"""Bounds on the pre-activations of a layer, from the folded layers before it."""

import numpy as np

from rsb.certificates import ENDS, begin, begin_array, claim, is_noting, new_row, notes_of
from rsb.compiled import Blocks, add_row, clear, copy, kernel, linked, pointer, routine

from .confirm import certified_state
from .dual import optimise, reweigh
from .layout import Folded, Objective, copy_state, unpack
from .lines import narrow
from .scores import INTERCEPT, score, take_best
from .scratch import Scratch

_ROOT_RATE = 2.0  # CROWN's slopes start at 0 or 1, far from the best
_CHILD_ITERATIONS = 3  # twice as many narrow an interval no further
_ALLOWANCES_IN_A_BOUND = 4.0  # about: the row's own, and those of the neurons that it reads


@routine
def _least_value(
    folded: Folded,
    objective: Objective,
    scratch: Scratch,
    leaves: np.ndarray,
    bounds: np.ndarray,
    choice: np.ndarray,
    iterations: int,
    enough: float,
) -> float:
    """Best-first branch and bound from `leaves[0]`, until `leaves` is full. Returns a certified lower bound."""
    size, memory = leaves.shape[1], pointer(scratch.optimiser, 0)
    root = unpack(folded, pointer(leaves, 0), scratch.meter)
    reweigh(objective, root, 0, 1.0)
    bounds[0] = optimise(folded, objective, root, memory, iterations, _ROOT_RATE, enough)
    count = 1
    while count < len(leaves):
        worst = 0
        for leaf in range(count):
            if bounds[leaf] < bounds[worst]:
                worst = leaf
        if bounds[worst] > enough:
            break
        score(folded, unpack(folded, pointer(leaves, worst * size), scratch.meter), INTERCEPT, memory, memory)
        if not take_best(memory, folded.neurons, 1, pointer(choice, 0)) or memory[choice[0]] == 0:
            break
        copy_state(pointer(leaves, worst * size), pointer(leaves, count * size), size, scratch.meter)
        for side in range(2):
            leaf = count if side else worst
            dual = unpack(folded, pointer(leaves, leaf * size), scratch.meter)
            narrow(folded, dual, choice[0], side)
            bounds[leaf] = optimise(folded, objective, dual, memory, _CHILD_ITERATIONS, 1.0, enough)
        if is_noting(scratch.meter):
            notes = notes_of(scratch.meter)
            claim(notes, notes.claimed - count + worst, folded.inputs + choice[0], 1, dual.upper[choice[0]])
        count += 1
    least = np.inf
    for leaf in range(count):
        least = min(least, certified_state(folded, objective, pointer(leaves, leaf * size), scratch))
    return least


@linked
def _note_root(folded: Folded, row: int, end: int, scratch: Scratch) -> int:
    """Returns its place among the leaves. All ends share a step, until Python ends it."""
    notes = notes_of(scratch.meter)
    if not notes.is_open:
        begin(notes, ENDS, 0)
        begin_array(notes, 8, folded.neurons)
        named = new_row(notes, np.float64)
        for k in range(folded.neurons):
            named[k] = folded.inputs + k
        begin_array(notes, 4, folded.neurons)
    claim(notes, -1, row, end, 0.0)
    return notes.claimed - 1


@linked
def _note_leaves(folded: Folded, leaves: np.ndarray, root: int, is_better: bool, scratch: Scratch) -> None:
    notes = notes_of(scratch.meter)
    if not is_better:
        notes.claimed = root
    for leaf in range(notes.claimed - root):
        dual = unpack(folded, pointer(leaves, leaf * leaves.shape[1]), scratch.meter)
        copy(dual.multiplier, new_row(notes, np.float32), folded.neurons)


@kernel
def tighten(
    folded: Folded,
    scratch: Scratch,
    prepared: np.ndarray,
    targets: Blocks,
    bias: np.ndarray,
    error: np.ndarray,
    intervals: np.ndarray,
    row: int,
    is_relu: bool,
    iterations: int,
    objective: Objective,
    leaves: np.ndarray,
    bounds: np.ndarray,
    choice: np.ndarray,
) -> None:
    """Narrow `intervals[row]`, the range of one row of `targets`. A ReLU is left as soon as it is stable.

    `objective` (one row), `leaves` [leaves, state], `bounds` [leaves] and `choice` [1] are working memory.
    """
    variables = folded.inputs + folded.neurons
    likelier = 0 if intervals[row, 0] + intervals[row, 1] > 0 else 1
    for end in (likelier, 1 - likelier):
        if is_relu and (intervals[row, 0] >= 0 or intervals[row, 1] <= 0):
            return
        sign = 1.0 - 2 * end
        exact = pointer(objective.exact_rows, 0)
        clear(exact, variables)
        add_row(targets, row, sign, exact)
        for i in range(variables):
            objective.rows[0, i] = exact[i]
        objective.bias[0], objective.error[0] = sign * bias[row], error[row]
        copy_state(pointer(prepared, 0), pointer(leaves, 0), len(prepared), scratch.meter)
        enough = _ALLOWANCES_IN_A_BOUND * error[row] * folded.is_rounded if is_relu else np.inf
        root = _note_root(folded, row, end, scratch) if is_noting(scratch.meter) else -1
        least = _least_value(folded, objective, scratch, leaves, bounds, choice, iterations, enough)
        if root >= 0:
            _note_leaves(folded, leaves, root, least > sign * intervals[row, end], scratch)
        intervals[row, end] = sign * max(least, sign * intervals[row, end])
