"""The compiled part of the family `moves`: the state of the proof, and a row for each move that narrows a subproblem.

Work is on a logarithmic scale, and but for `split_work` it is measured against a split or against the tree ahead.
"""

import math

import numpy as np

from rsb.compiled import inlined, linked, routine
from rsb.search import engine
from rsb.search.engine import History, Node, gap_of, is_made_on_this_level
from rsb.strategies.heuristics import ENDS_TOGETHER, Forecast, Model, is_lost

from .linear import LINEAR_FEATURE_NAMES
from .menu import CUT, MOST_COUNT, OPTIMISE, TIGHTEN, compiled_code_of
from .parts import FEATURE_LIMIT, magnitude, signed, within

_STATE_NAMES = (
    "splits_left", "tree_ahead", "split_work", "candidates", "candidate_share", "cut_share", "input_share", "layers",
    "has_curves", "is_box", "splits_made", "idle", "levels_left", "level_work", "level_gain", "level_work_so_far",
    "split_gain", "usual_split_gain", "after_split", "after_optimise", "after_tighten", "after_cut", "last_gain",
    "tighten_age", "tighten_gain", "tighten_first_gain", "tighten_work", "tighten_share",
    "cut_age", "cut_gain", "cut_first_gain", "optimise_age", "optimise_gain", "rebound_leaves", "rebound_gain",
    "goals", "all_trees_ahead", "all_gaps", "dive", "attack_level", "relaxed",
)  # fmt: skip
_KIND_NAMES = ("is_split", "is_tighten", "is_cut", "is_optimise", "is_rebound", "is_attack", "is_special")
_MOVE_NAMES = ("price", "price_to_ahead", "size", "iterations", "forecast_gain", "forecast_value", "prior")
_INPUT_NAMES = ("blame", "slope", "width", "blame_to_best", "slope_to_best", "width_to_best")
MOVE_FEATURE_NAMES = (*LINEAR_FEATURE_NAMES, *_STATE_NAMES, *_KIND_NAMES, *_MOVE_NAMES, *_INPUT_NAMES)

SHARED, STATE, GOALS, RELAXED, KIND, PRICE, PRIOR_SHARE, BLAME = map(
    MOVE_FEATURE_NAMES.index,
    ("all_intercepts", "splits_left", "goals", "relaxed", "is_split", "price", "prior", "blame"),
)

# Each is a multiple of the number that the schedule would take, and the iterations.
_TIGHTENINGS = ((1.0, 3), (0.5, 3), (2.0, 3), (4.0, 3), (1.0, 8), (3.0, 8), (2.0, 16))
_ROUNDS_OF_CUTS = ((0.25, 20), (0.08, 12), (0.6, 32), (0.6, 64))  # cuts for each neuron, and the iterations
_OPTIMISATIONS = (20, 60)
OTHER_ROWS = len(_TIGHTENINGS) + len(_ROUNDS_OF_CUTS) + len(_OPTIMISATIONS) + 3  # with a rebound and two attacks

_LEAST_GAIN = 0.002  # a kind of move that gained less is not offered again before a split
_LEAST_OMEGA, _RIVAL = 0.01, 0.6  # the second is for a size that the schedule would not take
_LEAST_LEFT = 1.18


@inlined
def _log(value: float) -> float:
    return math.log(np.float32(within(value, 1e-20, 1e20)))


@inlined
def _age(history: History, kind: int) -> float:
    return _log(1 + history.splits - history.when[kind]) - 1 if history.made[kind] else 2.5


@inlined
def _has_stalled(history: History, kind: int) -> bool:
    return is_made_on_this_level(history, kind) and history.gain[kind] < _LEAST_GAIN


@routine
def _write_path(row: np.ndarray, at: int, history: History, gap: float, split_work: float, count: float) -> None:
    """From `levels_left` to `rebound_gain`."""
    last, gain = history.last, history.gain
    if history.splits:
        row[at] = _log(gap / max(history.usual_drop, 0.01 * gap)) / 1.5
        row[at + 1] = _log(history.usual_work / split_work) / 2
    if history.level_gap > 0:
        row[at + 2] = signed(1 - gap / history.level_gap)
    row[at + 3] = _log(1 + history.level_work / split_work) / 2
    row[at + 4], row[at + 5] = signed(gain[engine.SPLIT]), signed(history.first_gain[engine.SPLIT])
    row[at + 6], row[at + 7] = last == engine.SPLIT, last == engine.OPTIMISE
    row[at + 8], row[at + 9], row[at + 10] = last == engine.TIGHTEN, last == engine.CUT, signed(3 * gain[last])
    for place, kind in (at + 11, engine.TIGHTEN), (at + 16, engine.CUT):
        row[place], row[place + 1] = _age(history, kind), signed(3 * gain[kind])
        row[place + 2] = signed(3 * history.first_gain[kind])
    if history.made[engine.TIGHTEN]:
        row[at + 14] = _log(history.work[engine.TIGHTEN] / split_work) / 2
        row[at + 15] = _log(history.size[engine.TIGHTEN] / count) / 2 + 1
    row[at + 19], row[at + 20] = _age(history, engine.OPTIMISE), signed(10 * gain[engine.OPTIMISE])
    row[at + 21], row[at + 22] = _log(1 + history.size[engine.REBOUND]) / 2, signed(gain[engine.REBOUND])


@linked
def _write_move(
    row: np.ndarray, kind: int, price: float, split_work: float, ahead: float, size: float, iterations: int,
    gain: float, value: float,
) -> None:  # fmt: skip
    row[KIND + kind] = 1
    row[PRICE], row[PRICE + 1] = _log(price / split_work) / 2, _log(price / ahead) / 4
    row[PRICE + 2], row[PRICE + 3] = _log(size) / 2, _log(iterations / 8)
    row[PRICE + 4], row[PRICE + 5] = magnitude(gain), _log(max(value, 1e-3)) / 3


@linked
def write_rows(
    node: Node, menu: Model, forecast: Forecast, may_narrow: bool, count: int, codes: np.ndarray, omega: np.ndarray,
    features: np.ndarray,
) -> int:  # fmt: skip
    """The first `count` rows are those of splits. Returns the new count."""
    question, history, left, ahead = node.question, node.history, forecast.left, forecast.ahead
    neurons, candidates, split_work = question.frame.folded.neurons, forecast.candidates, forecast.split_work
    first, splits, doublings = features[0], count, min(menu.growth * left, 30.0)
    first[STATE], first[STATE + 1] = _log(left + 0.03) / 1.5, doublings / 8 - 1
    first[STATE + 2], first[STATE + 3] = _log(split_work / 3e6), _log(candidates / 100)
    first[STATE + 4], first[STATE + 5] = (
        2 * candidates / neurons - 1,
        _log(1 + 10 * len(node.frame.folded.cut_owner) / neurons),
    )
    first[STATE + 6], first[STATE + 7] = _log(question.free_inputs / neurons) / 2, _log(question.layers) - 1
    first[STATE + 8], first[STATE + 9] = question.has_curves, question.is_box
    first[STATE + 10], first[STATE + 11] = _log(1 + history.splits) - 2, _log(1 + node.idle)
    _write_path(first, STATE + 12, history, gap_of(node), split_work, candidates)

    best_split = np.float32(1e-30)
    for k in range(splits):
        best_split = max(best_split, omega[k])
    for k in range(splits):
        omega[k] /= best_split
        features[k, KIND] = 1
    most_value = 1e3 if left > _LEAST_LEFT else _RIVAL

    if may_narrow and not _has_stalled(history, engine.TIGHTEN):
        for multiple, iterations in _TIGHTENINGS:
            batches = max(math.ceil(multiple * forecast.tighten_count / ENDS_TOGETHER), 1)
            size = min(batches * ENDS_TOGETHER, candidates, MOST_COUNT)
            code, is_new = compiled_code_of(TIGHTEN, size, iterations), True
            for k in range(splits, count):
                is_new &= codes[k] != code
            if is_new:
                gain = forecast.tighten_gain * forecast.shares[(size - 1) // ENDS_TOGETHER]
                price = forecast.neuron_work * max(size, ENDS_TOGETHER) * (iterations + 2) / 5
                value = ahead * (1 - 2 ** (-doublings * gain)) / (menu.tighten_price * price)
                _write_move(
                    features[count], TIGHTEN, price, split_work, ahead, 3 * size / candidates, iterations, gain, value
                )
                usual = min(forecast.tighten_value, most_value)
                codes[count], omega[count] = (
                    code,
                    usual if multiple == 1 and iterations == 3 else _RIVAL * min(value, usual),
                )
                count += 1
    if may_narrow and question.has_rectifiers and not _has_stalled(history, engine.CUT):
        for share, iterations in _ROUNDS_OF_CUTS:
            price = forecast.cut_work * iterations / 20
            _write_move(
                features[count],
                CUT,
                price,
                split_work,
                ahead,
                4 * share,
                iterations,
                forecast.cut_gain,
                forecast.cut_value,
            )
            codes[count] = compiled_code_of(CUT, min(math.ceil(share * neurons), MOST_COUNT), iterations)
            omega[count] = min(forecast.cut_value, most_value) * (1 if iterations == 20 else _RIVAL)
            count += 1
    if may_narrow and history.last >= engine.SPLIT and not _has_stalled(history, engine.OPTIMISE):
        for iterations in _OPTIMISATIONS:
            value = forecast.optimise_value * (1 if iterations == 20 else _RIVAL)
            is_due = iterations > 20 and is_lost(node, history.splits)
            price = split_work * iterations / 20
            _write_move(
                features[count], OPTIMISE, price, split_work, ahead, 1.0, iterations, 1.0 if is_due else 0.01, value
            )
            codes[count] = compiled_code_of(OPTIMISE, 0, iterations)
            omega[count] = 2 * most_value + 1 if is_due else min(value, most_value)
            count += 1

    best = np.float32(1)
    for k in range(count):
        best = max(best, omega[k])
    for k in range(count):
        omega[k] = within(omega[k] / best, _LEAST_OMEGA, 1.0)
        features[k, PRIOR_SHARE] = _log(omega[k]) / 2 + 1
    for column in range(SHARED, KIND):
        first[column] = within(first[column], -FEATURE_LIMIT, FEATURE_LIMIT)
    for k in range(count):
        row = features[k]
        for column in range(SHARED, KIND):
            row[column] = first[column]
        for column in range(PRICE, PRIOR_SHARE):
            row[column] = within(row[column], -FEATURE_LIMIT, FEATURE_LIMIT)
    return count
