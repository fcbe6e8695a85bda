"""Features and heuristics from a user's own Python file.

Each is a function from `Candidates` to a number for each, or in a proof environment from the subproblem and the moves.
"""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np

from rsb.search import BranchingRule, Candidates, Subproblem
from rsb.support import InputError, blamed_on, load_function, load_plugin

from .codes import move_of
from .families import Description
from .menu import Menu
from .parts import OMEGA_FLOOR

_LARGEST = 1e30


def _column(name: str | None, function: Callable[..., Any], count: int, *arguments: Any) -> np.ndarray:
    with blamed_on(name) if name else nullcontext():
        values = np.asarray(function(*arguments), float)
    if values.shape not in ((), (count,)) or not (np.abs(values) <= _LARGEST).all():
        place, each = f"{name}: " if name else "", "candidate" if len(arguments) == 1 else "move"
        raise InputError(f"{place}{_name_of(function)} must give one finite number, or one for each {each}")
    return np.broadcast_to(values, (count,))


def _name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


class ByScore(BranchingRule):
    """A branching rule that splits the candidate with the largest score.

    Args:
        score: A function from `Candidates` to one number for each. It scores neurons; inputs keep their own score.
        name: How an error names the function; by default an error is raised as it is.
    """

    def __init__(self, score: Callable[[Candidates], Any], name: str | None = None) -> None:
        self._score, self._name = score, name

    def choose(self, subproblem: Subproblem) -> int:
        problem = subproblem.problem
        if problem.splits == "inputs":
            return problem.plain_choice(subproblem)
        choices = np.flatnonzero(problem.candidates(subproblem))
        return int(
            choices[_column(self._name, self._score, len(choices), problem.named_arrays(subproblem, choices)).argmax()]
        )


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

    def applied(self, subproblem: Subproblem, description: Description, menu: Menu | None) -> Description:
        """With a menu, the rows are of moves."""
        count, choices = description.count, description.neurons[: description.count]
        arguments: tuple[Any, ...]
        if menu:
            arguments = subproblem, [move_of(subproblem, code, menu) for code in choices.tolist()]
        else:
            arguments = (subproblem.problem.named_arrays(subproblem, choices),)
        if self._score:
            scores = _column(str(self.heuristic), self._score, count, *arguments)
            scores = scores - min(scores.min(), 0)
            description.omega[:count] = scores / max(scores.max(), 1 / _LARGEST) + OMEGA_FLOOR
        extra = np.zeros((len(description.omega), self.width), np.float32)
        for place, function in enumerate(self._columns):
            extra[:count, place] = _column(str(self.features), function, count, *arguments)
        return description._replace(features=np.hstack([description.features, extra]))
