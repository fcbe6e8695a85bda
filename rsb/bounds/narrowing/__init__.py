"""The kernels of the moves that narrow a subproblem without splitting it. Each confirms its result in float64."""

from .ends import EMPTY, Starts, tighten_ends
from .groups import GROUP, NO_GROUPS, Groups, add_group, fill_groups, grouped, joined, multiply
from .hull import average_point, write_facets
