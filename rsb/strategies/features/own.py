"""Features and heuristics from a user's own Python file. Each is a function from `Candidates` to a number for each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rsb.bounds.kernel import write_intercepts
from rsb.search import NeuronProblem, Subproblem
from rsb.strategies.heuristics import NeuronRule
from rsb.support import InputError, blamed_on, load_function, load_plugin

from .families import Description
from .parts import OMEGA_FLOOR

_LARGEST = 1e30


@dataclass(frozen=True)
class Candidates:
    """Some candidates of one subproblem. Each array has an entry for each, and is a copy."""

    lower: np.ndarray  # the interval of the neuron's input
    upper: np.ndarray
    value: np.ndarray  # that input at the mean primal point
    coefficient: np.ndarray  # of the neuron's output in the bound
    intercept: np.ndarray  # what its relaxation costs the bound, which is UPB's score
    multiplier: np.ndarray  # β
    layer: np.ndarray  # from 0 for the first to 1 for the last
    gap: float  # how far the bound has to rise; positive
    depth: int


def _candidates(subproblem: Subproblem, neurons: np.ndarray) -> Candidates:
    problem = subproblem.problem
    assert isinstance(problem, NeuronProblem)
    dual, intercepts = problem.dual(subproblem), np.empty(problem.folded.neurons, np.float32)
    write_intercepts(problem.folded, subproblem.state, intercepts)
    coefficients, layers = dual.coefficient[problem.folded.inputs :], problem.relaxation.layer_position
    lower, upper, *rest = (
        array[neurons] for array in (dual.lower, dual.upper, dual.mean_z, coefficients, intercepts, dual.beta, layers)
    )
    value, coefficient, intercept, multiplier, layer = rest
    gap = max(-subproblem.bound, 1e-30)
    return Candidates(lower, upper, value, coefficient, intercept, multiplier, layer, gap, subproblem.depth)


def _column(name: str, function: Callable[[Candidates], Any], candidates: Candidates) -> np.ndarray:
    with blamed_on(name):
        values = np.asarray(function(candidates), float)
    if values.shape not in ((), candidates.lower.shape) or not (np.abs(values) <= _LARGEST).all():
        raise InputError(f"{name}: {_name_of(function)} must give one finite number, or one for each candidate")
    return np.broadcast_to(values, candidates.lower.shape)


def _name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


class OwnHeuristic(NeuronRule):
    """The candidate with the largest score."""

    def __init__(self, name: str) -> None:
        self._name, self._function = name, load_function(name)

    def choose(self, problem: NeuronProblem, subproblem: Subproblem) -> int:
        neurons = np.flatnonzero(problem.candidates(subproblem))
        return int(neurons[_column(self._name, self._function, _candidates(subproblem, neurons)).argmax()])


class OwnCode:
    """Features that follow the built-in ones, and a heuristic whose score is ω, each as `FILE.py:NAME`."""

    def __init__(self, features: str | None = None, heuristic: str | None = None) -> None:
        self.features, self.heuristic = features, heuristic
        found = load_plugin(features) if features else []
        self._columns = list(found) if isinstance(found, list | tuple) else [found]
        if features and not (self._columns and all(map(callable, self._columns))):
            raise InputError(f"{features}: neither a function nor a list of functions")
        self._score = load_function(heuristic) if heuristic else None
        self.width = len(self._columns)
        names = {"features": list(map(_name_of, self._columns)), "heuristic": self._score and [_name_of(self._score)]}
        self.names = {kind: own for kind, own in names.items() if own}  # all that a policy file keeps of the code

    def __reduce__(self) -> tuple[type, tuple[str | None, str | None]]:
        return OwnCode, (self.features, self.heuristic)

    def check_against(self, names: Mapping[str, list[str]]) -> None:
        for kind in "features", "heuristic":
            if kind in self.names and kind not in names:
                raise InputError(f"made for no {kind} of your own")
            if names.get(kind) != self.names.get(kind):
                raise InputError(
                    f"made for your own {kind} {', '.join(names[kind])}; add :{kind}=FILE.py:NAME to the policy's name"
                )

    def applied(self, subproblem: Subproblem, description: Description) -> Description:
        count, candidates = description.count, _candidates(subproblem, description.neurons[: description.count])
        if self._score:
            scores = _column(str(self.heuristic), self._score, candidates)
            scores = scores - min(scores.min(), 0)
            description.omega[:count] = scores / max(scores.max(), 1 / _LARGEST) + OMEGA_FLOOR
        extra = np.zeros((len(description.omega), self.width), np.float32)
        for place, function in enumerate(self._columns):
            extra[:count, place] = _column(str(self.features), function, candidates)
        return description._replace(features=np.hstack([description.features, extra]))
