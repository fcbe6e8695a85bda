"""Subproblems, the moves that can be made on them, and the one driver that runs a search."""

from .input_problem import InputProblem
from .neuron_problem import NeuronProblem
from .problem import Branching, Problem, Subproblem
from .root import RootBounds, Splitting, analyse_root, cheap_open_goals
from .run import Result, Verification
from .search import Outcome, Search

__all__ = [
    "Branching",
    "InputProblem",
    "NeuronProblem",
    "Outcome",
    "Problem",
    "Result",
    "RootBounds",
    "Search",
    "Splitting",
    "Subproblem",
    "Verification",
    "analyse_root",
    "cheap_open_goals",
]
