"""The allowances for rounding on a part of the input box.

On a wide box the root's intervals are hundreds of times too wide, and so are the allowances that follow from them.
Each is at most a linear function of how large the ReLUs get, which a part's own intervals then make small.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from rsb.compiled import STREAM, Pointer, charge, routine
from rsb.formats import Goal
from rsb.formats.rounding import Allowances

from .kernel import Objective
from .relaxation import Relaxation

_MOST_NUMBERS = 4_000_000  # slots times ReLUs
_SLACK = 1 + 1e-9


class PartAllowances(NamedTuple):
    """The errors of each folded neuron and then of each row of the objective, as sparse rows over the neurons."""

    start: np.ndarray  # int64 [errors + 1]
    neuron: np.ndarray  # int64 [entries]
    slope: np.ndarray
    rest: np.ndarray  # [errors] each
    at_the_root: np.ndarray


def has_part_allowances(relaxation: Relaxation) -> bool:
    allowances, neurons = relaxation.run.allowances, relaxation.folded.neurons
    return allowances is not None and 0 < allowances.tape.size * neurons <= _MOST_NUMBERS


def part_allowances(relaxation: Relaxation, goals: Sequence[Goal], objective: Objective) -> PartAllowances:
    """`objective` has the rows of the goals. This counts as no work, which would fall to whichever move came first."""
    network, run, origin = relaxation.network, relaxation.run, relaxation.origin
    assert run.allowances
    slots = np.concatenate([affine.slots for affine in (*network.layers, network.output)])  # type: ignore[misc]
    own, rows, is_real = np.concatenate(run.own), np.maximum(origin - network.input_size, 0), origin >= 0
    is_relu = np.concatenate([np.full(len(one.bias), one.operator.is_rectifier) for one in network.layers])
    relus, last = np.flatnonzero(is_real & is_relu[rows]), slice(-network.output_size, None)
    errors = _errors(run.allowances, slots[rows[relus]])
    no_row = np.zeros((1, network.output_size))  # a goal that is met everywhere has one in the objective
    outputs = np.abs(np.vstack([goal.outputs if len(goal.limits) else no_row for goal in goals]))
    slopes = _SLACK * np.vstack([errors[slots[rows]] * is_real[:, None], outputs @ errors[slots[last]]])
    at_the_root = np.append(relaxation.folded.error, objective.error)
    allowances = np.append(own[rows] * is_real, outputs @ own[last])
    matrix, rest = csr_array(slopes[:, :-1]), slopes[:, -1] + at_the_root - allowances / _SLACK
    return PartAllowances(matrix.indptr.astype(np.int64), relus[matrix.indices], matrix.data, rest, at_the_root)


@routine
def write_errors(allowances: PartAllowances, upper: Pointer, errors: np.ndarray, meter: np.ndarray) -> None:
    """Given the upper ends of the neurons."""
    for row in range(len(errors)):
        error = allowances.rest[row]
        for entry in range(allowances.start[row], allowances.start[row + 1]):
            error += allowances.slope[entry] * max(upper[allowances.neuron[entry]], 0.0)
        errors[row] = error if error < allowances.at_the_root[row] else allowances.at_the_root[row]
    charge(meter, STREAM, len(allowances.slope))


def _errors(allowances: Allowances, arguments: np.ndarray) -> np.ndarray:
    """[slots, ReLUs + 1]: each slot's error, as weights on the sizes of the ReLUs of those arguments and a constant."""
    tape, count = allowances.tape, len(arguments)
    column_of = np.full(tape.size, count)
    column_of[arguments] = np.arange(count)
    masses, errors = np.zeros((2, tape.size, count + 1))  # a mass is the sum of the magnitudes of all terms
    for index, (rate, floor) in sorted(allowances.roundings.items()):
        line, root = tape.lines[index], allowances.at(tape.lines[index].slots)
        mass, error, activation = masses[line.slots], errors[line.slots], getattr(line.entry, "activation", None)
        if line.entry.is_linear:
            mass[:] = line.entry.spread(*(masses[slots] for slots in line.operands))
            error[:] = rate * mass
            error[:, count:] += floor
            mass += 2 * error
            error += line.entry.spread(*(errors[slots] for slots in line.operands))
        elif activation == "identity":
            mass[:] = masses[line.operands[0]]
        else:
            columns = column_of[line.operands[0]] if activation == "relu" else np.full(len(mass), count)
            mass[np.arange(len(mass)), columns] = np.where(columns < count, 1, root.peak[:, 0])
            error[:, count:] = root.error
    return np.nan_to_num(errors, nan=1e100)
