"""The operators that are compiled apart from the kernels, so that they cost a network without them nothing."""

from .catalogue import LINKED
from .line_tables import line_table
