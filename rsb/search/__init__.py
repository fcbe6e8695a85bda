"""Subproblems, the moves that can be made on them, and the one driver that runs a search."""

from .budget import Budget
from .candidates import Candidates
from .driver import Search
from .input_problem import InputProblem
from .moves import IllegalMove, Move, Optimise, Split, is_whole
from .problem import Outcome, Problem, Strategy, Subproblem
from .root import RootBounds, Splitting, analyse_root, cheap_open_goals
from .run import Result, Verification

__all__ = [
    "Budget",
    "Candidates",
    "IllegalMove",
    "InputProblem",
    "Move",
    "Optimise",
    "Outcome",
    "Problem",
    "Result",
    "RootBounds",
    "Search",
    "Split",
    "Splitting",
    "Strategy",
    "Subproblem",
    "Verification",
    "analyse_root",
    "cheap_open_goals",
    "is_whole",
]
