"""The compiled depth-first loop. It makes only the moves that need nothing of Python, and takes back any other."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem

from rsb.bounds.kernel import Folded, Objective, Scratch
from rsb.compiled import CALL, FAR_BLOCK, WIDTH, WORK, Direct, charge, copy, inlined, kernel, pointer
from rsb.search import Levels, Terms, trails
from rsb.strategies.heuristics import Forecast, Model

from .addresses import Address, call

_with_item: Any = tuple_setitem


class Kernels(NamedTuple):
    best_candidates: Address
    best_by_lookahead: Address
    bound_children: Address
    descend: Address


class Shortlist(NamedTuple):
    by_intercept: int
    by_other: int
    way: int  # the other score; with lookahead that is BaBSR's, and this is the reduction
    looks_ahead: bool


class Plan(NamedTuple):
    """What the schedule reads in order to split."""

    forecast: Address
    model: Model
    least_left: float
    lookahead: float
    shortlist: float
    trail: trails.Trail  # of the first subproblem
    layer_position: np.ndarray
    order: np.ndarray
    shares: np.ndarray


@inlined
def _planned_length(
    plan: Plan, folded: Folded, scratch: Scratch, state: np.ndarray, bound: float, level: int, split_work: int
) -> int:
    """Of the schedule's shortlist; negative if it may prefer another move."""
    trail = plan.trail
    if level:  # of all that splits change in a trail, a forecast reads only these
        trail = _with_item(trail, trails.SPLITS, trail[trails.SPLITS] + level)
        trail = _with_item(trail, trails.LAST_RECORD, float(trails.SPLIT))
        trail = _with_item(trail, trails.SPLIT + trails.MOVE_WORK, float(split_work))
    gap, arrays = max(-bound, 1e-30), (plan.layer_position, plan.order, plan.shares)
    forecast = Forecast(*call(plan.forecast, (folded, scratch, state, gap, trail, plan.model, *arrays)))
    if forecast.left > plan.least_left and not (
        forecast.optimise_value <= 1 and forecast.tighten_value <= 1 and forecast.cut_value <= 1
    ):
        return -1
    return round(min(plan.lookahead * forecast.left, plan.shortlist))


@kernel
def _run(
    folded: Folded, objective: Objective, scratch: Scratch, first: np.ndarray, bias: np.ndarray, terms: Terms,
    levels: Levels, kernels: Kernels, shortlist: Shortlist, chosen: np.ndarray, plan: Plan | None,
) -> tuple[int, int, int, bool]:  # fmt: skip
    """Returns the fields of a `Progress`."""
    meter, bounds, states = scratch.meter, levels.bounds, levels.states
    by_intercept, by_other, way, looks_ahead = shortlist
    level = splits = toward_attack = 0
    last_work, state = meter[WORK] + terms.most_work, first
    while True:
        copy(pointer(meter, 0), pointer(levels.meter, 0), WIDTH)
        if plan is not None:
            bound = bounds[level, levels.side[level]]
            length = _planned_length(plan, folded, scratch, state, bound, level, levels.work[level])
            if length < 0:
                break
            by_intercept, looks_ahead = max(length, 1), length > 1
        if looks_ahead:
            choice = call(
                kernels.best_by_lookahead,
                (folded, objective, scratch, state, bias, by_intercept, by_other, way, chosen),
            )
        else:
            call(kernels.best_candidates, (folded, scratch, state, bias, by_intercept, by_other, way, chosen))
            choice = chosen[0]
        if meter[WORK] >= last_work or not 0 <= choice < terms.choices:
            break

        before, pace = meter[WORK], terms.paces[(terms.depth + level) % len(terms.paces)]
        above, below, above_is_divisible, below_is_divisible = call(
            kernels.bound_children,
            (folded, objective, scratch, state, choice, terms.iterations, pace, states[level + 1]),
        )
        if not ((above > 0 or above_is_divisible) and (below > 0 or below_is_divisible)):
            break
        charge(meter, CALL, terms.calls_for_the_path)
        split_work, is_open = meter[WORK] - before, min(above, below) <= 0
        charge(meter, CALL, terms.calls_for_the_move)
        if is_open:
            charge(meter, FAR_BLOCK, terms.blocks_for_a_descent)
            if (terms.moves + splits) % terms.moves_between_descents == 0:
                worse = states[level + 1, 0 if above < below else 1]
                if call(kernels.descend, (folded, objective, scratch, worse, levels.unread_meter)) <= 0:
                    break

        splits += 1
        toward_attack += terms.toward_attack + (meter[WORK] - levels.meter[WORK]) // terms.price_toward_attack
        if is_open:
            level += 1
            bounds[level, 0], bounds[level, 1], levels.side[level] = above, below, below < above
            levels.choice[level], levels.work[level], levels.waits[level] = choice, split_work, max(above, below) <= 0
        else:
            while level and not levels.waits[level]:
                level -= 1
            if not level:
                return -1, splits, toward_attack, False
            levels.side[level], levels.waits[level] = 1 - levels.side[level], False
        is_spent = splits == terms.most_splits or meter[WORK] >= last_work or toward_attack >= terms.until_attack
        if is_spent or level + 1 == len(states) or levels.is_wanted[0]:
            return level, splits, toward_attack, False
        state = states[level, levels.side[level]]
    copy(pointer(levels.meter, 0), pointer(meter, 0), WIDTH)
    return level, splits, toward_attack, True


run_rule, run_schedule = Direct(_run), Direct(_run)
