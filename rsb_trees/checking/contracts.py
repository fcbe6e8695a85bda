"""Asking the verifier whether a network can give certain results anywhere on a box of inputs."""

from dataclasses import dataclass, field

import numpy as np

from rsb import compile_if_needed
from rsb.formats import Goal, Property, Region
from rsb.search import Verification
from rsb.strategies.heuristics import Fsb
from rsb.support import Deadline, InputError

from ..batches import Undecidable
from ..circuit import Gate
from ..intervals import Interval
from ..model import INT

_SUBPROBLEMS = 200_000  # after these, a contract counts as broken; a smaller box may then prove it


@dataclass
class Contracts:
    deadline: Deadline
    proven: int = 0
    _answers: dict[object, np.ndarray | bool] = field(default_factory=dict)

    def example(self, results: dict[Gate, Interval], inputs: list[Interval]) -> np.ndarray | bool:
        """Inputs that put each net gate of one call in its interval; False if none can; True if that stays open."""
        some = next(iter(results))
        whole = tuple(argument.kind == INT for argument in some.arguments[:-1])
        key = tuple((gate.value, gate.kind, ends) for gate, ends in results.items()), tuple(inputs), whole
        if key not in self._answers:
            self._answers[key] = self._asked(results, inputs, np.array(whole))
            self.proven += self._answers[key] is False
        return self._answers[key]

    def _asked(self, results: dict[Gate, Interval], inputs: list[Interval], whole: np.ndarray) -> np.ndarray | bool:
        leaf = next(iter(results)).value[0]
        if isinstance(network := leaf.imported, InputError):
            raise Undecidable(f"contracts need a network that the verifier reads, and {network}")
        if network.softmax and any(gate.value[1] is not None for gate in results):
            raise Undecidable(f"{leaf.path.name} is a regression that ends in a softmax")
        if not np.abs(inputs).max() < 1e30:
            raise Undecidable(f"an input of {leaf.path.name} has no bound")
        if not self._answers:
            before = self.deadline.elapsed()
            compile_if_needed()
            self.deadline.charge(before - self.deadline.elapsed())  # that is part of the installation
        lower, upper = np.array(inputs, np.float32).astype(float).T  # as the runner rounds them
        region = Region(lower, upper, _goals(results, leaf.outputs))
        question = Property(leaf.inputs, leaf.outputs, (region,), whole)
        result = Verification(network, question).run(Fsb(), self.deadline, _SUBPROBLEMS)
        self.deadline.check()
        return result.witness.inputs if result.witness else result.verdict != "unsat"


def _goals(results: dict[Gate, Interval], outputs: int) -> tuple[Goal, ...]:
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
        goals.append(Goal(matrix.reshape(-1, outputs), limits.astype(float), strict.astype(bool)))
    return tuple(goals)
