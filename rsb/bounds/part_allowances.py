"""The allowances for rounding on a part of the input box.

On a wide box the root's intervals are hundreds of times too wide, and so are the allowances that follow from them.
Each is at most a linear function of how large the ReLUs get, which a part's own intervals then make small.
"""

import numpy as np

from rsb.compiled import CALL, PRODUCT, WIDTH, spend
from rsb.formats.rounding import Allowances

from .relaxation import Relaxation

_MOST_NUMBERS = 4_000_000  # slots times ReLUs
_SLACK = 1 + 1e-9


class PartAllowances:
    def __init__(self, relaxation: Relaxation, outputs: np.ndarray) -> None:
        """`outputs` are the objective's rows over the network's outputs."""
        network, run, origin = relaxation.network, relaxation.run, relaxation.origin
        assert run.allowances
        slots = np.concatenate([affine.slots for affine in (*network.layers, network.output)])  # type: ignore[misc]
        own, rows = np.concatenate(run.own), np.maximum(origin - network.input_size, 0)
        is_relu = np.concatenate([np.full(len(one.bias), one.operator.is_rectifier) for one in network.layers])
        self._relus = np.flatnonzero((origin >= 0) & is_relu[rows])
        errors, last = _errors(run.allowances, slots[rows[self._relus]]), slice(-network.output_size, None)
        self._slopes = np.vstack([errors[slots[rows]] * (origin >= 0)[:, None], np.abs(outputs) @ errors[slots[last]]])
        self._at_the_root = np.append(own[rows] * (origin >= 0), np.abs(outputs) @ own[last])

    @staticmethod
    def are_affordable(relaxation: Relaxation) -> bool:
        allowances, neurons = relaxation.run.allowances, relaxation.folded.neurons
        return allowances is not None and 0 < allowances.tape.size * neurons <= _MOST_NUMBERS

    def savings(self, upper: np.ndarray) -> np.ndarray:
        """On the root's allowances: for each folded neuron, and then for each row of the objective."""
        spend(CALL, 5)
        spend(PRODUCT, self._slopes.size // WIDTH)
        allowances = self._slopes @ np.append(np.maximum(upper[self._relus], 0), 1)
        return np.maximum(self._at_the_root / _SLACK - _SLACK * allowances, 0)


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
        spend(CALL, 15)
        spend(PRODUCT, 20 * mass.size // WIDTH)
    return np.nan_to_num(errors, nan=1e100)
