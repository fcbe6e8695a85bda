"""Linear constraints as further rows of the dual.

A constraint is one more neuron, whose interval ends at zero and whose output nothing reads. Its β is its multiplier, so
the optimiser, the tightening and the float64 check need to know nothing of it.
"""

from typing import NamedTuple

import numpy as np

from rsb.bounds.kernel import NEURON_FIELDS, Folded, Objective, Scratch, copy_state, reweigh, settle, state_size, unpack
from rsb.compiled import (
    CALL,
    FAR_EXACT_BLOCK,
    WIDTH,
    Blocks,
    Direct,
    blocks,
    clear,
    copy,
    kernel,
    padded,
    pointer,
    spend,
)
from rsb.operators import kind_of

from .groups import GROUP, Groups, grouped, joined


class Constraints(NamedTuple):
    """Each row plus its bias is at most zero at every counterexample."""

    rows: Blocks  # float64, over the variables of a folded network that has no constraints
    bias: np.ndarray
    size: np.ndarray  # at least the sum of the magnitudes of a row's terms and its bias
    width: np.ndarray  # a step of the multiplier is inversely proportional to it
    owner: np.ndarray  # the neuron that a cut holds down; -1 for another constraint

    def take(self, chosen: np.ndarray) -> "Constraints":
        return Constraints(blocks.select(self.rows, chosen, len(chosen)), *(array[chosen] for array in self[1:]))

    def joined(self, other: "Constraints") -> "Constraints":
        arrays = (np.concatenate(pair) for pair in zip(self[1:], other[1:], strict=True))
        return Constraints(blocks.stack([self.rows, other.rows], np.float64), *arrays)


NO_CONSTRAINTS = Constraints(blocks.no_rows(np.float64), np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0, int))


def constrained(folded: Folded, objective: Objective, constraints: Constraints) -> tuple[Folded, Objective]:
    """From parts that have no constraints."""
    count, before = padded(len(constraints.bias)), folded.inputs + folded.neurons
    exact = constraints.rows._replace(start=constraints.rows.start.take(np.arange(count + 1), mode="clip"))
    variables = before + count
    growth = 1 + count / before  # every sum in the float64 check may have so many more terms

    def longer(array: np.ndarray, values: np.ndarray, filler: float = 0) -> np.ndarray:
        return np.concatenate(
            [array, values, np.full(count - len(values), filler)], dtype=array.dtype, casting="same_kind"
        )

    with np.errstate(over="ignore"):
        narrow = blocks.stack([exact], np.float32)
        columns = blocks.transpose(narrow, variables)
        columns.column[:] += folded.neurons
        wider = Folded(
            folded.inputs, folded.neurons + count, blocks.stack([folded.rows, narrow], np.float32),
            blocks.side_by_side(folded.columns, columns), longer(folded.bias, constraints.bias),
            blocks.stack([folded.exact_rows, exact], np.float64), longer(folded.exact_bias, constraints.bias),
            longer(folded.error * growth, 2.0**-50 * (variables + WIDTH) * constraints.size),
            np.append(folded.kind, np.full(count // WIDTH, kind_of("relu"), np.int8)),
            longer(folded.width, constraints.width, 1), folded.box, longer(folded.cut_owner, constraints.owner, -1),
            folded.is_rounded,
        )  # fmt: skip
    spend(FAR_EXACT_BLOCK, 5 * len(wider.rows.column) + 20 * len(exact.column))
    spend(CALL, 300)
    rows, exact_rows = (np.hstack([array, np.zeros((len(array), count), array.dtype)]) for array in objective[:2])
    return (
        wider,
        Objective(rows, exact_rows, objective.bias, objective.error * growth),
    )


def resized(state: np.ndarray, old: Folded, new: Folded, shared: int, rows: int) -> np.ndarray:
    """A state for `new` with the intervals, lines and β of the first `shared` neurons, and nothing else."""
    resized_state = np.zeros(state_size(new, rows), np.float32)
    fields = state[: NEURON_FIELDS * old.neurons].reshape(NEURON_FIELDS, old.neurons)[:, :shared]
    resized_state[: NEURON_FIELDS * new.neurons].reshape(NEURON_FIELDS, new.neurons)[:, :shared] = fields
    return resized_state


@kernel
def _restart(
    folded: Folded,
    objective: Objective,
    scratch: Scratch,
    state: np.ndarray,
    weights: np.ndarray,
    iterations: int,
    pace: float,
) -> float:
    """Bound in place a state that holds only intervals, lines and β."""
    copy_state(pointer(state, 0), pointer(scratch.state, 0), len(state), scratch.meter)
    dual = unpack(folded, pointer(scratch.state, 0), scratch.meter)
    clear(dual.multiplier, folded.neurons)
    copy(pointer(folded.bias, 0), dual.z, folded.neurons)
    for row in range(len(objective.bias)):
        reweigh(objective, dual, row, weights[row])
    bound = settle(folded, objective, scratch, iterations, pace)
    copy_state(pointer(scratch.state, 0), pointer(state, 0), len(state), scratch.meter)
    return bound


restart = Direct(_restart)


def constraint_groups(folded: Folded, plain: Groups) -> Groups:
    """Of a constrained network, given the groups that it has without its constraints."""
    rows, first = folded.exact_rows, (len(plain.start) - 1) * GROUP
    spend(FAR_EXACT_BLOCK, len(plain.place))
    return joined(plain, grouped(rows._replace(start=rows.start[first:]), folded.inputs + folded.neurons))
