"""The rows of the moves that serve all goals at once, a rebound and an attack. They are too rare to be compiled."""

import math

import numpy as np

from rsb.compiled import CALL, spend
from rsb.search import Subproblem, has_curves, trails
from rsb.strategies.heuristics import (
    LAST_REBOUND,
    attack_work,
    dive_depth,
    first_split_work,
    forecast_of,
    next_rebound,
    pass_work,
    rebound_saving,
)

from .first_look import PRIOR
from .menu import ATTACK, REBOUND, code_of
from .move_rows import KIND, MOVE_FEATURE_NAMES, PRICE, PRIOR_SHARE, SHARED
from .parts import FEATURE_LIMIT

_DIVE, _ATTACK_LEVEL = map(MOVE_FEATURE_NAMES.index, ("dive", "attack_level"))
_GROWTH, _MOST_DOUBLINGS, _SPLITS_FOR_A_LEVEL = 0.739, 30, 0.5
_FIRST_GAIN, _LEAST_GAIN, _REBOUND_PRICE = 0.282, 0.05, 2.77
_MOST_STRETCH = 8  # of the splits that are left; if even that would not justify a rebound, no dive is made
LARGEST_DIVE = 4.5  # as a feature; that of a dive which gains nothing
_FEWEST_LAYERS = 4  # for a dive
_LAST_LEVEL = 4  # of attacks
_LEAST_TREE = 0.1  # times a move's price, for the move to be offered
_UNLIKELY = 0.05  # the ω of a move that the schedule would not make


def describe_goals(subproblem: Subproblem, columns: np.ndarray) -> None:
    """Write `goals`, `all_trees_ahead` and `all_gaps`."""
    goals = subproblem, *subproblem.others
    doublings = np.minimum(PRIOR.growth * _splits_left(subproblem), _MOST_DOUBLINGS)
    columns[:3] = np.log(
        [len(goals), (2 ** (doublings - doublings[0])).sum(), sum(goal.gap for goal in goals) / subproblem.gap]
    )
    spend(CALL, 8)


def describe_opening(
    subproblem: Subproblem, count: int, codes: np.ndarray, omega: np.ndarray, features: np.ndarray
) -> int:
    """Add to the first `count` rows, and return the new count."""
    problem, trail = subproblem.problem, subproblem.trail
    split_work, offers = first_split_work(pass_work(problem.folded)), []
    features[:count, _ATTACK_LEVEL] = (level := trail[trails.ATTACK + trails.SIZE]) / 2
    left, (leaves, gain, price) = _splits_left(subproblem), next_rebound(subproblem, _FIRST_GAIN, 1)

    def tree_of(stretch: float) -> float:
        return split_work * (2 ** np.minimum(PRIOR.growth * stretch * left, _MOST_DOUBLINGS)).sum()

    def rebound_value(stretch: float) -> float:
        return rebound_saving(problem.folded, _GROWTH * stretch * left, gain) / (_REBOUND_PRICE * price)

    stretch = 1.0
    if leaves <= LAST_REBOUND and gain > _LEAST_GAIN:
        # The loose intervals of a deep network make splits give less than their intercepts.
        is_deep = len(problem.relaxation.layer_start) > _FEWEST_LAYERS and not has_curves(problem.relaxation)
        if is_deep and rebound_value(_MOST_STRETCH) > 1:
            features[:count, _DIVE] = min(math.log(dive := dive_depth(subproblem)) / 2, LARGEST_DIVE)
            stretch = max(_SPLITS_FOR_A_LEVEL * dive / max(left[0], 1e-9), 1)
        offers.append((REBOUND, leaves, price, gain, rebound_value(stretch)))
    ahead, hope = tree_of(1), tree_of(stretch)
    if trail[trails.REBOUND + trails.WHEN] < 0:
        levels = [int(level) + 1] if level else [1, 2]
        offers += [
            (ATTACK, one, attack_work(problem.case.network, one), 0.0, 0.0) for one in levels if one <= _LAST_LEVEL
        ]
    for kind, size, price, gain, value in offers:
        if hope > _LEAST_TREE * price:
            row = features[count]
            row[SHARED:KIND], row[KIND + kind] = features[0, SHARED:KIND], 1
            logs = np.log([price / split_work, price / ahead, size, 1, gain + 1e-3, value + 1e-3]) / [4, 4, 2, 1, 3, 3]
            row[PRICE:PRIOR_SHARE] = logs.clip(-FEATURE_LIMIT, FEATURE_LIMIT)
            codes[count], omega[count] = code_of(kind, size, 0), 2 if value > 1 and gain > 0.1 else _UNLIKELY
            row[PRIOR_SHARE] = math.log(omega[count]) / 2 + 1
            count += 1
            spend(CALL, 10)
    spend(CALL, 20)
    return count


def _splits_left(subproblem: Subproblem) -> np.ndarray:
    return np.array([forecast_of(goal, PRIOR)[0].left for goal in (subproblem, *subproblem.others)])
