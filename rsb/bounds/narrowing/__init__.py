"""The kernels of the moves that narrow a subproblem without splitting it. Each confirms its result in float64."""

from .constraints import NO_CONSTRAINTS, Constraints, constrained, constraint_groups, resized, restart
from .ends import EMPTY, Starts, tighten_ends
from .groups import GROUP, Groups, add_group, grouped, joined, multiply
from .hull import average_point, facets_at

__all__ = [
    "EMPTY",
    "GROUP",
    "NO_CONSTRAINTS",
    "Constraints",
    "Groups",
    "Starts",
    "add_group",
    "average_point",
    "constrained",
    "constraint_groups",
    "facets_at",
    "grouped",
    "joined",
    "multiply",
    "resized",
    "restart",
    "tighten_ends",
]
