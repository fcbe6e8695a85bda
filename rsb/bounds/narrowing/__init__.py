"""The kernels of the moves that narrow a subproblem without splitting it. Each confirms its result in float64."""

from .constraints import NO_CONSTRAINTS, Constraints, constrained, constraint_groups, resized, restart
from .ends import EMPTY, Starts, tighten_ends
from .groups import Groups, grouped
from .hull import average_point, facets_at

__all__ = [
    "EMPTY",
    "NO_CONSTRAINTS",
    "Constraints",
    "Groups",
    "Starts",
    "average_point",
    "constrained",
    "constraint_groups",
    "facets_at",
    "grouped",
    "resized",
    "restart",
    "tighten_ends",
]
