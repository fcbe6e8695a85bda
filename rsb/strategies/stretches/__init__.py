"""The built-in strategies as compiled loops of splits. Importing this package makes them known to the search."""

from . import heuristics

__all__ = ["heuristics"]
