"""The rows of the moves that serve all goals at once, a rebound and an attack. They are too rare to be compiled."""

import math

import numpy as np

from rsb.search import Subproblem
from rsb.search.engine import REBOUND as REBOUNDS
from rsb.strategies.heuristics import LAST_REBOUND, MOST_STRETCH, Model, Outlook, attack_work

from .menu import ATTACK, REBOUND, code_of
from .move_rows import GOALS, KIND, MOVE_FEATURE_NAMES, PRICE, PRIOR_SHARE, SHARED
from .parts import FEATURE_LIMIT

_DIVE, _ATTACK_LEVEL = map(MOVE_FEATURE_NAMES.index, ("dive", "attack_level"))
_LEAST_GAIN = 0.05
_SPLITS_FOR_A_LEVEL = 0.5  # that are left, for each level of a dive
LARGEST_DIVE = 4.5  # as a feature; that of a dive which gains nothing
_LAST_LEVEL = 4  # of attacks
_LEAST_TREE = 0.1  # times a move's price, for the move to be offered
_UNLIKELY = 0.05  # the ω of a move that the schedule would not make


def describe_goals(subproblem: Subproblem, outlook: Outlook, rows: np.ndarray) -> None:
    """Write `goals`, `all_trees_ahead` and `all_gaps`."""
    gaps, trees = subproblem.gap + sum(goal.gap for goal in subproblem.others), outlook.trees()
    logs = np.log([subproblem.goals, trees.sum() / trees[0], gaps / subproblem.gap])
    rows[:, GOALS : GOALS + 3] = logs.clip(-FEATURE_LIMIT, FEATURE_LIMIT)


def describe_opening(
    subproblem: Subproblem, outlook: Outlook, menu: Model, count: int, codes: np.ndarray, omega: np.ndarray,
    features: np.ndarray,
) -> int:  # fmt: skip
    """Add to the first `count` rows, and return the new count."""
    problem, level, stretch, offers = subproblem.problem, outlook.attack_level, 1.0, []
    features[:count, _ATTACK_LEVEL] = level / 2
    leaves, gain, price = outlook.next_rebound(1)
    if leaves <= LAST_REBOUND and gain > _LEAST_GAIN:
        if outlook.is_deep and outlook.saving(gain, MOST_STRETCH) > menu.rebound_price * price:
            features[:count, _DIVE] = min(math.log(outlook.dive) / 2, LARGEST_DIVE)
            stretch = max(_SPLITS_FOR_A_LEVEL * outlook.dive / max(outlook.left[0], 1e-9), 1)
        offers.append((REBOUND, leaves, price, gain, outlook.saving(gain, stretch) / (menu.rebound_price * price)))
    ahead, hope = outlook.trees().sum(), outlook.trees(stretch).sum()
    if not subproblem.node.history.made[REBOUNDS]:
        levels = [level + 1] if level else [1, 2]
        offers += [
            (ATTACK, one, attack_work(problem.case.network, one), 0.0, 0.0) for one in levels if one <= _LAST_LEVEL
        ]
    for kind, size, price, gain, value in offers:
        if hope > _LEAST_TREE * price:
            row = features[count]
            row[SHARED:KIND], row[KIND + kind] = features[0, SHARED:KIND], 1
            logs = np.log([price / outlook.split_work, price / ahead, size, 1, gain + 1e-3, value + 1e-3])
            row[PRICE:PRIOR_SHARE] = (logs / [4, 4, 2, 1, 3, 3]).clip(-FEATURE_LIMIT, FEATURE_LIMIT)
            codes[count], omega[count] = code_of(kind, size, 0), 2 if value > 1 and gain > 0.1 else _UNLIKELY
            row[PRIOR_SHARE] = math.log(omega[count]) / 2 + 1
            count += 1
    return count
