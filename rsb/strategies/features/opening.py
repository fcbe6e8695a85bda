"""The rows of the moves that serve all goals at once, a rebound and an attack. They are too rare to be compiled."""

import math

import numpy as np

from rsb.compiled import CALL, spend
from rsb.search import Subproblem, has_curves, trails
from rsb.strategies.heuristics import MOST_LEAVES, attack_work, dive_depth, first_split_work, forecast_of, pass_work

from .menu import ATTACK, PRIOR, REBOUND, code_of
from .move_rows import KIND, MOVE_FEATURE_NAMES, PRICE, PRIOR_SHARE, SHARED
from .parts import FEATURE_LIMIT

_DIVE, _ATTACK_LEVEL = map(MOVE_FEATURE_NAMES.index, ("dive", "attack_level"))
_GROWTH, _MOST_DOUBLINGS, _SPLITS_FOR_A_LEVEL = 0.739, 30, 0.5
_FIRST_GAIN, _LEAST_GAIN, _REBOUND_PRICE = 0.282, 0.05, 2.77
_FIRST_LEVEL, _LAST_LEVEL = 2, 4  # of attacks; the root has made the levels below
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
    ahead = hope = 1e12  # a box has no forecast
    if problem.splits == "neurons":
        left, (leaves, gain, price) = _splits_left(subproblem), _next_rebound(subproblem)
        ahead = hope = split_work * (2 ** np.minimum(PRIOR.growth * left, _MOST_DOUBLINGS)).sum()
        if leaves <= MOST_LEAVES and gain > _LEAST_GAIN and left[0] > 1:
            if not has_curves(problem.relaxation):  # loose intervals make splits give less than their intercepts
                features[:count, _DIVE] = math.log(dive := dive_depth(subproblem)) / 2
                left *= max(_SPLITS_FOR_A_LEVEL * dive / left[0], 1)
            doublings = np.minimum(_GROWTH * left, _MOST_DOUBLINGS)
            value = split_work * (2**doublings * (1 - 2 ** (-doublings * gain))).sum() / (_REBOUND_PRICE * price)
            hope = split_work * (2 ** np.minimum(PRIOR.growth * left, _MOST_DOUBLINGS)).sum()
            offers.append((REBOUND, leaves, price, gain, value))
    if (level := max(int(level) + 1, _FIRST_LEVEL)) <= _LAST_LEVEL and trail[trails.REBOUND + trails.WHEN] < 0:
        offers.append((ATTACK, level, attack_work(problem.case.network, level), 0.0, 0.0))
    for kind, size, price, gain, value in offers:
        if hope > _LEAST_TREE * price:
            row = features[count]
            row[SHARED:KIND], row[KIND + kind] = features[0, SHARED:KIND], 1
            logs = np.log([price / split_work, price / ahead, size, 1, gain + 1e-3, value + 1e-3]) / [4, 4, 2, 1, 3, 3]
            row[PRICE:PRIOR_SHARE] = logs.clip(-FEATURE_LIMIT, FEATURE_LIMIT)
            codes[count], omega[count] = code_of(kind, size, 0), 2 if value > 1 and gain > 0.1 else _UNLIKELY
            row[PRIOR_SHARE] = math.log(omega[count]) / 2 + 1
            count += 1
    spend(CALL, 40)
    return count


def _splits_left(subproblem: Subproblem) -> np.ndarray:
    return np.array([forecast_of(goal, PRIOR)[0].left for goal in (subproblem, *subproblem.others)])


def _next_rebound(subproblem: Subproblem) -> tuple[int, float, float]:
    """Its leaves, and the gain and the work that are expected of it."""
    problem, (when, gain, _, work, leaves) = subproblem.problem, subproblem.trail[trails.REBOUND : trails.ATTACK]
    if when >= 0:
        return 4 * int(leaves), gain, 3.5 * work
    later = 1 - problem.relaxation.layer_start[1] / problem.folded.neurons  # the first layer's bounds are exact
    return 4, _FIRST_GAIN * later, 12.0 * problem.folded.neurons * pass_work(problem.folded)
