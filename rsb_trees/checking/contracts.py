"""Asking the verifier whether a network can give certain results anywhere on a box of inputs."""

from dataclasses import dataclass, field, replace

import numpy as np

from rsb.formats import Arithmetic, Goal, Network, Property, Region
from rsb.formats.rounding import Index
from rsb.search import Verification
from rsb.strategies.heuristics import Fsb
from rsb.support import Deadline, InputError

from ..batches import Undecidable
from ..circuit import Gate
from ..intervals import Interval
from ..model import INT, REAL
from ..networks import FAILS, LeafNetwork
from ..ranges import LARGEST, ceiling_of

_SUBPROBLEMS = 200_000  # after these, a contract counts as broken; a smaller box may then prove it


@dataclass
class Contracts:
    deadline: Deadline
    arithmetic: Arithmetic
    proven: int = 0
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
        if output == FAILS:
            return self._failing(leaf, box, whole)
        if isinstance(network := leaf.imported(self.arithmetic), InputError):
            if all(gate.kind == REAL for gate in results):
                return True  # runs in ever smaller boxes may still show violations
            raise Undecidable(f"contracts need a network that the verifier reads, and {network}")
        if not np.abs(fed := leaf.fed(box)).max() < LARGEST:
            raise Undecidable(f"an input of {leaf.path.name} has no bound")
        # The verifier's own replay is optimised, and so may round otherwise than the runner.
        return self._verified(replace(network, replay=leaf.replay), fed, _goals(results, leaf.outputs), whole)

    def _failing(self, leaf: LeafNetwork, box: np.ndarray, whole: np.ndarray) -> np.ndarray | bool:
        """The verifier proves nothing of an output that may be undefined, so any proof about all of them will do."""
        network = leaf.imported("rounded")
        if isinstance(network, Network) and not _computes_an_index(network):  # only the tape knows an index's range
            network = leaf.imported(self.arithmetic)
        if isinstance(network, InputError) or not np.abs(fed := leaf.fed(box)).max() < LARGEST:
            return True  # nothing can be proven, but runs may still show violations
        if not (fits := leaf.runtime.fits(box)).all():
            return box[fits.argmin()]

        def replay(inputs: np.ndarray) -> np.ndarray:
            """A run that fails meets a goal, and no other does."""
            return np.where(np.isnan(leaf.replay(inputs)), -np.inf, 0.0)

        unit, rounding = np.eye(leaf.outputs), network.rounding and replace(network.rounding, ties=None)
        scores = replace(network, softmax=False, write_head=None, decisions=None, replay=replay, rounding=rounding)
        sides = np.vstack([unit, -unit])[:, None] if network.softmax else [unit]
        goals = (Goal(rows, np.full(len(rows), -ceiling_of(network)), np.zeros(len(rows), bool)) for rows in sides)
        return self._verified(scores, fed, tuple(goals), whole)

    def _verified(
        self, network: Network, box: np.ndarray, goals: tuple[Goal, ...], whole: np.ndarray
    ) -> np.ndarray | bool:
        question = Property(network.input_size, network.output_size, (Region(box[0], box[1], goals),), whole)
        result = Verification(network, question).run(Fsb(), self.deadline, _SUBPROBLEMS)
        self.deadline.check()
        return result.witness.inputs if result.witness else result.verdict != "unsat"


def _computes_an_index(network: Network) -> bool:
    return bool(network.rounding and any(isinstance(line.entry, Index) for line in network.rounding.tape.lines))


def _goals(results: dict[Gate, Interval], outputs: int) -> tuple[Goal, ...]:
    unit, shared, classes = np.eye(outputs), list[tuple[np.ndarray, float, bool]](), range(0)
    for gate, (low, high) in results.items():
        if (output := gate.value[1]) is None:
            classes = range(int(low), int(high) + 1)
            continue
        for sign, end in (-1, -low), (1, high):
            truncates = gate.kind == INT and end >= 0  # towards zero, so all below the next integer gives this one
            if end < LARGEST:  # past this size a goal only asks for less
                shared.append((sign * unit[output], max(end, -LARGEST) + truncates, truncates))
    wins = [
        [(unit[rival] - unit[own], 0.0, rival < own) for rival in range(outputs) if rival != own] for own in classes
    ]
    goals = []
    for rows in wins or [[]]:
        matrix, limits, strict = (np.array([row[part] for row in rows + shared]) for part in range(3))
        goals.append(Goal(matrix.reshape(-1, outputs), limits.astype(float), strict.astype(bool)))
    return tuple(goals)
