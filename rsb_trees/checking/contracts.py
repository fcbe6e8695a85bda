"""Asking the verifier whether a network can give certain results anywhere on a box of inputs."""

import itertools
import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csr_array

from rsb import compile_if_needed
from rsb.formats import Affine, Goal, Network, Port, Property, Region
from rsb.search import Verification
from rsb.strategies.heuristics import Fsb
from rsb.support import Deadline, InputError

from ..batches import Undecidable
from ..circuit import Gate
from ..estimates import variable_ends
from ..intervals import Interval
from ..model import INT
from ..networks import FAILS, LeafNetwork

_SUBPROBLEMS = 200_000  # after these, a contract counts as broken; a smaller box may then prove it
_INDICES_TRIED = 4096
_LARGEST = 1e30


@dataclass
class Contracts:
    deadline: Deadline
    proven: int = 0
    _is_warm: bool = False
    _answers: dict[object, np.ndarray | bool] = field(default_factory=dict)

    def example(self, results: dict[Gate, Interval], inputs: list[Interval]) -> np.ndarray | bool:
        """Inputs that put each net gate of one call in its interval; False if none can; True if that stays open."""
        failing = {gate: ends for gate, ends in results.items() if gate.value[1] == FAILS and ends[0]}
        if not (results := failing or {gate: ends for gate, ends in results.items() if gate.value[1] != FAILS}):
            return True
        some = next(iter(results))
        whole = tuple(argument.kind == INT for argument in some.arguments[:-1])
        key = tuple((gate.value, gate.kind, ends) for gate, ends in results.items()), tuple(inputs), whole
        if key not in self._answers:
            self._answers[key] = self._asked(results, inputs, np.array(whole))
            self.proven += self._answers[key] is False
        return self._answers[key]

    def _asked(self, results: dict[Gate, Interval], inputs: list[Interval], whole: np.ndarray) -> np.ndarray | bool:
        (leaf, output), box = next(iter(results)).value, np.array(inputs).T
        is_bounded = np.abs(leaf.fed(box)).max() < _LARGEST
        if output == FAILS and (isinstance(leaf.imported, InputError) or not is_bounded):
            return True  # nothing can be proven, but runs may still show violations
        if isinstance(network := leaf.imported, InputError):
            raise Undecidable(f"contracts need a network that the verifier reads, and {network}")
        if not is_bounded:
            raise Undecidable(f"an input of {leaf.path.name} has no bound")
        if not np.isfinite(margins := leaf.margins(box)).all():
            return True
        if output != FAILS:
            return self._verified(network, leaf.fed(box), _goals(results, margins), whole)
        if (found := _refused_inputs(leaf, box, whole, self.deadline)) is not False or not leaf.has_domain:
            return found
        # The verifier proves nothing where a function that a goal reads is undefined, and this goal reads them all.
        never = Goal(np.eye(leaf.outputs), np.full(leaf.outputs, -_LARGEST), np.zeros(leaf.outputs, bool))
        plain = replace(network, softmax=False, write_head=None, decisions=None)
        found = self._verified(plain, leaf.fed(box), (never,), whole)
        return self._overflowing(plain, leaf.ceilings, leaf.fed(box), whole) if found is False else found

    def _overflowing(
        self, network: Network, ceilings: np.ndarray, box: np.ndarray, whole: np.ndarray
    ) -> np.ndarray | bool:
        """Inputs on which a neuron reaches its ceiling. The outputs may be modest there in exact arithmetic."""
        lower, upper = variable_ends(network, *box)
        sides, columns = np.nonzero(np.isfinite(ceilings) & ~(np.array([-lower, upper]) < ceilings))
        if not (count := len(columns)):
            return False
        signs = csr_array((2.0 * sides - 1, (np.arange(count), columns)), (count, len(ceilings)))
        excess = Port("excess", (count,), np.dtype(float))
        inner = replace(network, output=Affine(signs, -ceilings[columns]), outputs=(excess,))
        goals = tuple(Goal(-row[None], np.zeros(1), np.zeros(1, bool)) for row in np.eye(count))
        return self._verified(replace(inner, replay=lambda inputs: inner.evaluate(inputs[None])[0]), box, goals, whole)

    def _verified(
        self, network: Network, box: np.ndarray, goals: tuple[Goal, ...], whole: np.ndarray
    ) -> np.ndarray | bool:
        if not self._is_warm:
            before, self._is_warm = self.deadline.elapsed(), True
            compile_if_needed()
            self.deadline.charge(before - self.deadline.elapsed())  # that is part of the installation
        question = Property(network.input_size, network.output_size, (Region(box[0], box[1], goals),), whole)
        result = Verification(network, question).run(Fsb(), self.deadline, _SUBPROBLEMS)
        self.deadline.check()
        return result.witness.inputs if result.witness else result.verdict != "unsat"


def _refused_inputs(leaf: LeafNetwork, box: np.ndarray, whole: np.ndarray, deadline: Deadline) -> np.ndarray | bool:
    """Inputs that leave their types or give an index out of range; False if there are none; True if that stays open."""
    if not (fits := leaf.runtime.fits(box)).all():
        return box[fits.argmin()]
    if not leaf.is_index.any():
        return False
    free = leaf.is_index & (box[0] < box[1])
    if not whole[free].all() or math.prod((np.diff(box[:, free], axis=0)[0] + 1).tolist()) > _INDICES_TRIED:
        return True
    values = list(itertools.product(*(range(int(low), int(high) + 1) for low, high in box[:, free].T)))
    rows = np.tile(box[0], (len(values), 1))
    rows[:, free] = values
    fails = leaf.evaluate(rows, FAILS, True, deadline)
    return rows[fails.argmax()] if fails.any() else False


def _goals(results: dict[Gate, Interval], margins: np.ndarray) -> tuple[Goal, ...]:
    outputs = len(margins)
    unit, shared, classes = np.eye(outputs), list[tuple[np.ndarray, float, bool]](), range(0)
    for gate, (low, high) in results.items():
        if (output := gate.value[1]) is None:
            classes = range(int(low), int(high) + 1)
            continue
        for sign, end in (-1, -low), (1, high):
            truncates = gate.kind == INT and end >= 0  # towards zero, so all below the next integer gives this one
            if end < np.inf:
                shared.append((sign * unit[output], end + truncates, truncates))
    wins = [
        [(unit[rival] - unit[own], 0.0, rival < own) for rival in range(outputs) if rival != own] for own in classes
    ]
    goals = []
    for rows in wins or [[]]:
        matrix, limits, strict = (np.array([row[part] for row in rows + shared]) for part in range(3))
        matrix = matrix.reshape(-1, outputs)
        goals.append(Goal(matrix, limits + np.abs(matrix) @ margins, strict.astype(bool)))
    return tuple(goals)
