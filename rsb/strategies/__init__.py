"""What chooses the next move. A strategy reads a subproblem, and no bound or verdict passes through it."""

from .names import SHIPPED, branching_named, is_own_heuristic, policy_named

__all__ = ["SHIPPED", "branching_named", "is_own_heuristic", "policy_named"]
