"""The rows of the moves that serve all goals at once. They are too rare to be compiled."""

import math
from typing import NamedTuple

import numpy as np

from rsb.bounds.kernel import intercepts_of, view_box
from rsb.compiled import workspace
from rsb.search import Move, Rebound, Subproblem, engine
from rsb.strategies.heuristics import LAST_REBOUND, Outlook, attack_work, pass_work

from .codes import ATTACK, ATTEMPT, REBOUND, SIZES_IN_A_DOUBLING, code_of
from .menu import Menu
from .move_names import GOALS, KIND, MOVE_FEATURE_NAMES, PRICE, PRIOR_SHARE, SHARED
from .parts import FEATURE_LIMIT

_DIVE, _ATTACK_LEVEL, _MARGIN = map(MOVE_FEATURE_NAMES.index, ("dive", "attack_level", "margin"))
_MOST_STRETCH = 8  # of the splits that are left; if even that would not justify a rebound, there is no dive
_SPLITS_FOR_A_LEVEL = 0.5  # that are left, for each level of a dive
LARGEST_DIVE = 4.5  # as a feature; that of a dive which gains nothing
_UNLIKELY = 0.05  # the ω of a move that the schedule would not make
_FOLDING = 2e7  # for each layer, what Python takes in a rebound


class _Offer(NamedTuple):
    kind: int
    size: int
    iterations: int
    price: float
    gain: float = 0.0
    value: float = 0.0


def describe_goals(subproblem: Subproblem, outlook: Outlook, rows: np.ndarray) -> None:
    """Write `goals`, `all_trees_ahead` and `all_gaps`."""
    gaps, trees = subproblem.gap + sum(goal.gap for goal in subproblem.others), outlook.trees()
    logs = np.log([subproblem.goals, trees.sum() / trees[0], gaps / subproblem.gap])
    rows[:, GOALS : GOALS + 3] = logs.clip(-FEATURE_LIMIT, FEATURE_LIMIT)


def describe_opening(
    root: Subproblem, outlook: Outlook | None, is_forced: bool, menu: Menu, count: int, codes: np.ndarray,
    omega: np.ndarray, features: np.ndarray,
) -> int:  # fmt: skip
    """Add to the first `count` rows, which have all features, and return the new count. A box has no outlook."""
    problem, history, stretch = root.problem, root.node.history, 1.0
    network, level = problem.case.network, int(history.size[engine.ATTACK])
    features[:count, _ATTACK_LEVEL] = level / 2
    if outlook and "dive" in menu.features and _is_worth_a_dive(outlook, menu):
        features[:count, _DIVE] = min(math.log(outlook.dive) / 2, LARGEST_DIVE)
        stretch = max(_SPLITS_FOR_A_LEVEL * outlook.dive / max(outlook.left[0], 1e-9), 1)
    offers = _rebounds(root, outlook, menu, stretch) if outlook else []
    if (problem.rules.attacks or menu.fixed_opening) and (menu.late_attacks or not history.made[engine.REBOUND]):
        levels = [level + 1] if level else [1, 2]
        offers += [_Offer(ATTACK, one, 0, attack_work(network, one)) for one in levels if one <= menu.attacks]
    split_work = outlook.split_work if outlook else 40.0 * (pass_work(problem.folded) + 1)
    ahead, hope = (outlook.trees().sum(), outlook.trees(stretch).sum()) if outlook else (100 * split_work,) * 2
    offers = [offer for offer in offers if hope > menu.least_tree * offer.price and offer.price <= menu.dearest]
    if offers:
        next_price = offers[0].price + _FOLDING * problem.question.layers * (offers[0].kind == REBOUND)
        works = [multiple * next_price for multiple in menu.attempts]
        attempted = history.size[engine.ATTEMPT]
        offers += [_Offer(ATTEMPT, 1, 0, work) for work in works if 1.5 * attempted < work <= menu.dearest]
        if not menu.fixed_opening:
            features[:count, _MARGIN:KIND] = _of_the_root(root, outlook, attempted / next_price, is_forced)
    for kind, size, iterations, price, gain, value in offers:
        row = features[count]
        row[SHARED:KIND], row[KIND + kind] = features[0, SHARED:KIND], 1
        steps = iterations / menu.rebound_iterations or 1
        ratios = price / split_work, price / ahead, price / next_price if kind == ATTEMPT else size, steps
        row[PRICE:PRIOR_SHARE] = _logs((*ratios, gain + 1e-3, value + 1e-3), (4, 4, 2, 1, 3, 3))
        size = round(SIZES_IN_A_DOUBLING * math.log2(min(price, 1e17))) if kind == ATTEMPT else size
        codes[count], omega[count] = code_of(kind, size, iterations), 2 if value > 1 and gain > 0.1 else _UNLIKELY
        row[PRIOR_SHARE] = math.log(omega[count]) / 2 + 1
        count += 1
    return count


def price_of(root: Subproblem, move: Move, menu: Menu) -> float:
    """The work that is forecast for a rebound on offer."""
    if type(move) is not Rebound:
        return 0.0
    outlook = Outlook(root, menu.forecasts)
    return outlook.rebound_work(1, move.iterations) if move.leaves == 1 else outlook.next_rebound(1)[2]


def _logs(values: tuple[float, ...], scales: tuple[float, ...]) -> list[float]:
    logs = (math.log(value if value > 1e-30 else 1e-30) / scale for value, scale in zip(values, scales, strict=True))
    return [min(max(log, -FEATURE_LIMIT), FEATURE_LIMIT) for log in logs]


def _is_worth_a_dive(outlook: Outlook, menu: Menu) -> bool:
    leaves, gain, price = outlook.next_rebound(1)
    may_rebound = leaves <= LAST_REBOUND and gain > menu.least_rebound_gain and outlook.is_deep
    return may_rebound and outlook.saving(gain, _MOST_STRETCH) > menu.forecasts.rebound_price * price


def _rebounds(root: Subproblem, outlook: Outlook, menu: Menu, stretch: float) -> list[_Offer]:
    """The cheapest comes first."""
    leaves, gain, price = outlook.next_rebound(1)
    slopes = () if root.node.history.made[engine.REBOUND] else sorted(menu.slopes)
    sizes = [(1, iterations, outlook.rebound_work(1, iterations)) for iterations in slopes]
    sizes += [(leaves, menu.rebound_iterations, price)] * (leaves <= LAST_REBOUND)
    if not gain > menu.least_rebound_gain:
        return []
    saving = outlook.saving(gain, stretch) / menu.forecasts.rebound_price
    return [_Offer(REBOUND, *size, gain, saving / size[2]) for size in sizes]


def _of_the_root(root: Subproblem, outlook: Outlook | None, attempted: float, is_forced: bool) -> list[float]:
    """From `margin` to `is_forced`."""
    problem, folded, shares = root.problem, root.problem.folded, [0.0, 0.0, 0.0]
    if outlook:
        margin = engine.nearest_value.call(root.node, np.empty(0), workspace())
        starts, stakes = problem.relaxation.layer_start, intercepts_of(folded, root.state).clip(0).cumsum(dtype=float)
        before = stakes[starts[[1, -2]] - 1] / (stakes[-1] + 1e-300)
        shares = [2 * outlook.later_share, *(2 - 2 * before).tolist()]
    else:
        margin = view_box(folded, root.state).nearest[0]
    network, left = problem.case.network, outlook.left.sum() if outlook else 1.0
    neurons = network.output.weight.shape[1] - network.input_size
    sizes = folded.neurons / max(neurons, 1), network.weights / 1e5
    history, progress = root.node.history, [0.0, 0.0]
    if attempted:
        progress = _logs((64 * history.attempt_closed + 1e-5, history.attempt_waiting / 8), (4, 1))
    return [
        *_logs((margin / root.gap + 1e-3, left + 0.1), (2, 2)), *(share if share <= 2 else 0 for share in shares),
        *_logs((*sizes, 1 + 30 * attempted), (1, 2, 2)), *progress, is_forced,
    ]  # fmt: skip
