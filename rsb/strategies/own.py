"""Strategies and branching rules from a user's own code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rsb.search import BranchingRule, IllegalMove, Move, Split, Subproblem, is_whole
from rsb.support import blamed_on, load_function


@dataclass(frozen=True)
class OwnRule(BranchingRule):
    """Holds a function to what a branching rule may do."""

    function: Callable[[Subproblem], Any]

    def choose(self, subproblem: Subproblem) -> int:
        chosen = self.function(subproblem)
        if not (is_whole(chosen) or (type(chosen) is Split and chosen.at is None)):
            raise IllegalMove(f"a branching rule must return a candidate's id or its Split, not {chosen!r:.60}")
        return subproblem.problem.choice_of(chosen if type(chosen) is Split else Split(chosen))


class OwnStrategy:
    """`FILE.py:FUNCTION`. An error in it becomes one line with its place."""

    def __init__(self, name: str) -> None:
        self._name, self._function = name, load_function(name)

    def __call__(self, subproblem: Subproblem) -> Move:
        with blamed_on(self._name):
            return self._function(subproblem)
