"""The kernels of the moves that narrow a subproblem without splitting it. Each confirms its result in float64."""

from .ends import EMPTY, Starts, tighten_ends
from .groups import GROUP, NO_GROUPS, Groups, add_group, fill_groups, grouped, joined, multiply
from .hull import average_point, write_facets

__all__ = [
    "EMPTY",
    "GROUP",
    "NO_GROUPS",
    "Groups",
    "Starts",
    "add_group",
    "average_point",
    "fill_groups",
    "grouped",
    "joined",
    "multiply",
    "tighten_ends",
    "write_facets",
]
