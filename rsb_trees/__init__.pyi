from .api import Tree, load_tree
from .results import Result, Tick, Trace

__all__ = ["Result", "Tick", "Trace", "Tree", "load_tree"]
