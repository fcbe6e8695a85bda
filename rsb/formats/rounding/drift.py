"""A function that the file spells out in several nodes, and that is imported as one neuron."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .enclosure import Enclosure
from .entry import SLACK, Enclosed, Entry
from .nonlinear import Multiples, Neurons
from .tape import Line, Tape

# The steepest slope of each function, from the greatest argument and the greatest magnitude.
_SLOPES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray | float]] = {
    **dict.fromkeys(("elu", "identity", "relu", "softplus"), lambda upper, size: 1.0),
    **dict.fromkeys(("erf", "gelu", "gelu_tanh", "gelu_tanh32", "hardswish", "mish", "silu"), lambda upper, size: 1.5),
    "cube": lambda upper, size: 3 * size**2,
    "exp": lambda upper, size: np.exp(upper),
    "sigmoid": lambda upper, size: 0.25,
    "square": lambda upper, size: 2 * size,
}


@dataclass(frozen=True, eq=False)
class Drift(Entry):
    """The operands are the neuron's results and its arguments. A run strays from it as far as from the spelt form."""

    lines: tuple[Line, ...]
    sources: np.ndarray  # slots
    results: np.ndarray

    @staticmethod
    def of(tape: Tape, sources: np.ndarray, results: np.ndarray) -> "Drift | None":
        """None if a small error in the spelt form may grow without bound, as it does in front of a jump."""
        is_rounded = dict.fromkeys(tape.lines_of(sources), False)
        needed = tape.needed_for(tape.lines_of(results), is_rounded)
        for index in needed:
            line = tape.lines[index]
            is_rounded[index] = line.rounds or any(is_rounded[one] for one in line.reads)
            is_steep = isinstance(line.entry, Neurons) and line.entry.activation not in _SLOPES
            if not index or (is_steep and is_rounded[index]):
                return None
        return Drift(tuple(tape.lines[index] for index in needed), sources, results)

    def enclose(self, *operands: Enclosure) -> Enclosed:
        y, x = operands
        end = max([self.sources.max() + 1, *(line.slots.stop for line in self.lines)])
        numbers = np.empty((len(x), end, x.lower.shape[1]))  # what is never written costs nothing
        for line in self.lines:
            for slots in line.operands:
                numbers[:, slots] = np.nan  # so whatever is not a function of the sources counts as unknown
        numbers[:, self.sources] = x._replace(error=0 * x.error)
        for line in self.lines:
            given = [Enclosure(*numbers[:, slots]) for slots in line.operands]
            found, _, _, is_lost = line.entry.enclose(*given)
            found = found._replace(error=np.where(is_lost, np.nan, found.error + _passed_on(line.entry, given)))
            for field, values in zip(numbers[:, line.slots], found, strict=True):
                field[...] = values
        own = SLACK * numbers[2, self.results]
        lower, upper = numbers[:2, self.results]
        moved = y._replace(
            lower=np.maximum(y.lower - own, np.minimum(y.lower, lower)),
            upper=np.minimum(y.upper + own, np.maximum(y.upper, upper)),
            error=y.error + own,
            grain=0 * own,
            gain=y.gain + own,
            loss=y.loss + own,
        )
        return Enclosed(moved, floor=own)


def _passed_on(entry: Entry, operands: list[Enclosure]) -> np.ndarray | float:
    """The error that variables take from their arguments, when those are held against the exact spelt form."""
    if isinstance(entry, Multiples):
        (left, right), (of_left, of_right) = np.split(operands[0].size, 2), np.split(operands[0].error, 2)
        error = left * of_right + right * of_left + of_left * of_right
        return np.concatenate([error, np.zeros_like(error)])
    if isinstance(entry, Neurons) and entry.activation in _SLOPES:
        [z] = operands
        return z.error * _SLOPES[entry.activation](z.upper + z.error, z.size + z.error)
    return 0.0
