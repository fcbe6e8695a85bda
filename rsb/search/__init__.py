"""Subproblems, the moves that can be made on them, and the one driver that runs a search."""

from . import trails
from .branching_rule import BranchingRule, only_splits
from .budget import Budget
from .candidates import Candidates
from .driver import Search, plain_split
from .input_problem import InputProblem, has_curves, has_rectifiers
from .moves import Attack, Cut, IllegalMove, Move, Optimise, Propagate, Rebound, Split, Tighten, is_whole
from .neuron_problem import under_rules
from .problem import MOST_IDLE_MOVES, Outcome, Problem, Rules, Step, Strategy, Subproblem, put_on_path
from .programme import EXACT_ITERATIONS, is_small
from .root import FEW_INPUTS, RootBounds, Splitting, analyse_root, cheap_open_goals, start_strategy
from .run import Result, Verification, search_from
from .stretches import BEFORE_STRETCHES, STRETCHES, Levels, Progress, Stretch, Terms

__all__ = [
    "BEFORE_STRETCHES",
    "EXACT_ITERATIONS",
    "FEW_INPUTS",
    "MOST_IDLE_MOVES",
    "STRETCHES",
    "Attack",
    "BranchingRule",
    "Budget",
    "Candidates",
    "Cut",
    "IllegalMove",
    "InputProblem",
    "Levels",
    "Move",
    "Optimise",
    "Outcome",
    "Problem",
    "Progress",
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
    "Stretch",
    "Subproblem",
    "Terms",
    "Tighten",
    "Verification",
    "analyse_root",
    "cheap_open_goals",
    "has_curves",
    "has_rectifiers",
    "is_small",
    "is_whole",
    "only_splits",
    "plain_split",
    "put_on_path",
    "search_from",
    "start_strategy",
    "trails",
    "under_rules",
]
