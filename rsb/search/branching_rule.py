"""The kind of strategy that the published method is about."""

from abc import ABC, abstractmethod

from .moves import Split
from .problem import Subproblem


class BranchingRule(ABC):
    """A strategy that only splits. Its search starts after the dear rounds of the root, which it cannot make itself."""

    def __call__(self, subproblem: Subproblem) -> Split:
        subproblem.check_open()
        return subproblem.problem.move_of(self.choose(subproblem))

    @abstractmethod
    def choose(self, subproblem: Subproblem) -> int:
        """The candidate's place in the problem's own arrays."""
