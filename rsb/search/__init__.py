"""Subproblems, the moves that can be made on them, and the one driver that runs a search."""

from .branching_rule import BranchingRule
from .budget import Budget
from .candidates import Candidates
from .driver import Search, plain_split
from .input_problem import InputProblem, has_curves
from .moves import Attack, Cut, IllegalMove, Move, Optimise, Propagate, Rebound, Split, Tighten, is_whole
from .neuron_problem import under_rules
from .problem import Outcome, Problem, Rules, Step, Strategy, Subproblem
from .programme import EXACT_ITERATIONS, is_small
from .root import FEW_INPUTS, RootBounds, Splitting, analyse_root, cheap_open_goals, start_strategy
from .run import Result, Verification

__all__ = [
    "EXACT_ITERATIONS",
    "FEW_INPUTS",
    "Attack",
    "BranchingRule",
    "Budget",
    "Candidates",
    "Cut",
    "IllegalMove",
    "InputProblem",
    "Move",
    "Optimise",
    "Outcome",
    "Problem",
    "Propagate",
    "Rebound",
    "Result",
    "RootBounds",
    "Rules",
    "Search",
    "Split",
    "Splitting",
    "Step",
    "Strategy",
    "Subproblem",
    "Tighten",
    "Verification",
    "analyse_root",
    "cheap_open_goals",
    "has_curves",
    "is_small",
    "is_whole",
    "plain_split",
    "start_strategy",
    "under_rules",
]
