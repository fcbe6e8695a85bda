"""Tiny instances whose every subproblem is bounded in advance, so that their smallest trees are known."""

from .graph import SplitGraph
from .store import is_stored, stored_table
from .table import Table
