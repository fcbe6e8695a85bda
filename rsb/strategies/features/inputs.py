"""Features of the inputs of a box, for a policy that splits those."""

import numpy as np

from rsb.bounds.kernel import input_scores, view_box
from rsb.compiled import CALL, spend
from rsb.search import Problem, Subproblem

from .parts import FEATURE_LIMIT, OMEGA_FLOOR

INPUT_FEATURE_NAMES = (
    "blame", "slope", "width", "blame_to_best", "slope_to_best", "width_to_best", "gap_left", "unstable", "open_goals"
)  # fmt: skip
_TINY = 1e-30


def describe_inputs(
    problem: Problem, subproblem: Subproblem, inputs: np.ndarray, omega: np.ndarray, features: np.ndarray
) -> int:
    """Write the best candidates by the heuristic's score, as many as there is room for, and return how many."""
    box, gap = view_box(problem.folded, subproblem.state), subproblem.gap
    scores, candidates = input_scores(box), np.flatnonzero(problem.candidates(subproblem))
    chosen = candidates[np.argsort(-scores[candidates], kind="stable")[: len(inputs)]]
    count = len(chosen)
    spend(CALL, 50)
    with np.errstate(all="ignore"):
        own = np.abs([box.blame[chosen] / gap, box.slope[chosen] / gap, (box.most - box.least)[chosen]]).T + _TINY
        unstable = np.count_nonzero((box.lower < 0) & (box.upper > 0)) / max(len(box.lower), 1)
        open_goals = np.count_nonzero(~(box.bounds[: len(problem.goals)] > 0)) / len(problem.goals)
        shared = [gap / max(-problem.root_bound, _TINY), unstable + OMEGA_FLOOR, open_goals]
        logs = np.log(np.hstack([own, own / own.max(0), np.tile(shared, (count, 1))])) / 2
        features[:count] = np.fmin(np.fmax(logs, -FEATURE_LIMIT), FEATURE_LIMIT)
        inputs[:count], omega[:count] = chosen, np.fmax(scores[chosen] / scores[chosen[0]], 0) + OMEGA_FLOOR
    return count
