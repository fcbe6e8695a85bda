"""What one split earns."""

from typing import Protocol

from ..verifier._problem import Subproblem
from ..verifier._search import Outcome


class Reward(Protocol):
    name: str
    never_positive: bool  # if so, minus the return is a cost, whose logarithm an agent may learn

    def __call__(self, parent: Subproblem, outcome: Outcome) -> float:
        """The reward of a split. It must keep no state, as it is also asked about splits that are only probed."""


class Subproblems:
    """Minus the two subproblems made. The return is minus the size of the tree."""

    name, never_positive = "subproblems", True

    def __call__(self, parent: Subproblem, outcome: Outcome) -> float:
        return -2.0


class Unresolved:
    """Minus the children that must be split in turn. The return is the roots minus the splits."""

    name, never_positive = "unresolved", True

    def __call__(self, parent: Subproblem, outcome: Outcome) -> float:
        return float(-sum(outcome.continues))


class Resolved:
    """One for each child that needs no split. The return is the number of leaves, which grows with the tree."""

    name, never_positive = "resolved", False

    def __call__(self, parent: Subproblem, outcome: Outcome) -> float:
        return float(2 - sum(outcome.continues))


_BUILT_IN: tuple[Reward, ...] = Subproblems(), Unresolved(), Resolved()
REWARDS = {reward.name: reward for reward in _BUILT_IN}
