"""Subproblems, the moves that can be made on them, and the one loop that runs a search."""

from .attempts import Progress, having_attacked, having_attempted, past_the_opening, progress_of
from .branching_rule import BranchingRule, WithOpening, only_splits, opening_of
from .budget import Budget, running_budget
from .candidates import Candidates
from .domain_parts import FEW_INPUTS
from .driver import Search, advance
from .highs import solver_of
from .input_problem import InputProblem
from .late_attacks import LateAttacks
from .moves import (
    FOR_ALL_GOALS,
    MOST_CUTS,
    MOST_ITERATIONS,
    Attack,
    Attempt,
    Cut,
    IllegalMove,
    Move,
    Optimise,
    Propagate,
    Rebound,
    Split,
    Tighten,
    is_whole,
)
from .openings import Moves, Opening, before_splits, cheap_rounds
from .plans import move_by, plain_split, plan_for, plan_of
from .problem import Outcome, Problem, Step, Strategy, Subproblem, on_path
from .questions import Rules, Splitting
from .root import cheap_open_goals, cheapest_root, roots_of
from .run import Result, Verification, search_from
from .translating import requested
