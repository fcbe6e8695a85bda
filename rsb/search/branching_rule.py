"""The kind of strategy that the published method is about."""

from abc import ABC, abstractmethod

from .moves import Move
from .problem import Subproblem


class BranchingRule(ABC):
    """A strategy that only splits. Its search starts after the dear rounds of the root, which it cannot make itself."""

    makes_other_moves = False  # a frozen policy may, and is then a strategy like any other

    def __call__(self, subproblem: Subproblem) -> Move:
        subproblem.check_open()
        return self.move_of(subproblem, self.choose(subproblem))

    def move_of(self, subproblem: Subproblem, choice: int) -> Move:
        return subproblem.problem.move_of(choice)

    @abstractmethod
    def choose(self, subproblem: Subproblem) -> int:
        """The candidate's place in the problem's own arrays."""


def only_splits(strategy: object) -> bool:
    return isinstance(strategy, BranchingRule) and not strategy.makes_other_moves
