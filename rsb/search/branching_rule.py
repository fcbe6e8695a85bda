"""The kind of strategy that the published method is about."""

from abc import ABC, abstractmethod

from .moves import Move
from .openings import Opening, before_splits
from .problem import Strategy, Subproblem


class WithOpening(ABC):
    """A strategy that is first asked after a fixed opening."""

    is_metered = False  # whether all the arithmetic of its decisions counts as work

    @property
    @abstractmethod
    def opening(self) -> Opening | None: ...

    @abstractmethod
    def __call__(self, subproblem: Subproblem) -> Move: ...


class BranchingRule(WithOpening):
    """A fixed opening, followed by splits."""

    @property
    def opening(self) -> Opening:
        return before_splits

    def __call__(self, subproblem: Subproblem) -> Move:
        subproblem.check_open()
        return subproblem.problem.move_of(self.choose(subproblem))

    @abstractmethod
    def choose(self, subproblem: Subproblem) -> int:
        """The candidate's place in the problem's own arrays."""


def opening_of(strategy: Strategy) -> Opening | None:
    return strategy.opening if isinstance(strategy, WithOpening) else None


def only_splits(strategy: Strategy) -> bool:
    return opening_of(strategy) is before_splits
