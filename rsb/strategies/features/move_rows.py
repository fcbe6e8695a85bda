"""The compiled part of the family `moves`: the state of the proof, and a row for each move that narrows a subproblem.

Work is on a logarithmic scale, and but for `split_work` it is measured against a split or against the tree ahead.
"""

import math

import numpy as np

from rsb.compiled import inlined, linked, routine
from rsb.search import engine
from rsb.search.engine import History, Node, gap_of, is_made_on_this_level
from rsb.strategies.heuristics import ENDS_TOGETHER, Forecast, compiled_pass_work, is_lost

from .codes import CUT, MOST_COUNT, OPTIMISE, OTHER_SPLIT, PROPAGATE, TIGHTEN, compiled_code_of
from .menu import CompiledMenu
from .move_names import KIND, PRICE, PRIOR_SHARE, RELAXED, SHARED, STATE
from .parts import FEATURE_LIMIT, magnitude, signed, within

_LEAST_OMEGA, _RIVAL = 0.01, 0.6  # the second is for a size that the schedule would not take
_LEAST_LEFT = 1.18


@inlined
def _log(value: float) -> float:
    return math.log(np.float32(within(value, 1e-20, 1e20)))


@inlined
def _age(history: History, kind: int) -> float:
    return _log(1 + history.splits - history.when[kind]) - 1 if history.made[kind] else 2.5


@inlined
def _has_stalled(history: History, kind: int, menu: CompiledMenu) -> bool:
    return is_made_on_this_level(history, kind) and history.gain[kind] < menu.least_gain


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
    node: Node, menu: CompiledMenu, forecast: Forecast, may_narrow: bool, count: int, codes: np.ndarray,
    omega: np.ndarray, features: np.ndarray,
) -> int:  # fmt: skip
    """The first `count` rows are those of splits. Only the first row gets the shared columns. Returns the new count.

    The first tightening, cut and optimisation of a menu are those that the schedule would make.
    """
    question, history, left, ahead = node.question, node.history, forecast.left, forecast.ahead
    neurons, candidates, split_work = question.frame.folded.neurons, forecast.candidates, forecast.split_work
    first, splits, doublings = features[0], count, min(menu.forecasts.growth * left, 30.0)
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
    first[RELAXED + 1] = _log(compiled_pass_work(node.frame.folded) / 1e5) / 2
    first[RELAXED + 2] = _log(history.size[engine.SPLIT] / engine.ITERATIONS) if history.splits else 0

    best_split = np.float32(1e-30)
    for k in range(splits):
        best_split = max(best_split, omega[k])
    for k in range(splits):
        omega[k] /= best_split
        features[k, KIND] = 1
    most_value = 1e3 if left > _LEAST_LEFT else _RIVAL

    for place in range(len(menu.splits) * may_narrow):
        for k in range(min(int(menu.splits[place, 0]), splits) * (neurons <= MOST_COUNT)):
            for column in range(SHARED):
                features[count, column] = features[k, column]
            features[count, KIND], features[count, PRICE + 3] = 1, _log(menu.splits[place, 1] / engine.ITERATIONS)
            codes[count] = compiled_code_of(OTHER_SPLIT, codes[k], int(menu.splits[place, 1]))
            omega[count], count = _RIVAL * omega[k], count + 1
    usual, others = min(forecast.tighten_value, most_value), count
    for place in range(len(menu.tightenings) * (may_narrow and not _has_stalled(history, engine.TIGHTEN, menu))):
        wanted, iterations = menu.tightenings[place, 0] * forecast.tighten_count, int(menu.tightenings[place, 2])
        batches = max(math.ceil((wanted + menu.tightenings[place, 1]) / ENDS_TOGETHER), 1)
        size = min(batches * ENDS_TOGETHER, candidates, MOST_COUNT)
        code, is_new = compiled_code_of(TIGHTEN, size, iterations), True
        for k in range(others, count):
            is_new &= codes[k] != code
        if is_new:
            gain = forecast.tighten_gain * forecast.shares[(size - 1) // ENDS_TOGETHER]
            price = forecast.neuron_work * max(size, ENDS_TOGETHER) * (iterations + 2) / 5
            value = ahead * (1 - 2 ** (-doublings * gain)) / (menu.forecasts.tighten_price * price)
            row = features[count]
            _write_move(row, TIGHTEN, price, split_work, ahead, 3 * size / candidates, iterations, gain, value)
            codes[count], omega[count] = code, _RIVAL * min(value, usual) if place else usual
            count += 1
    may_cut = may_narrow and question.has_rectifiers and not _has_stalled(history, engine.CUT, menu)
    for place in range(len(menu.cuts) * may_cut):
        share, iterations, gain, value = (
            menu.cuts[place, 0],
            int(menu.cuts[place, 1]),
            forecast.cut_gain,
            forecast.cut_value,
        )
        price = forecast.cut_work * iterations / 20
        _write_move(features[count], CUT, price, split_work, ahead, 4 * share, iterations, gain, value)
        codes[count] = compiled_code_of(CUT, min(math.ceil(share * neurons), MOST_COUNT), iterations)
        omega[count], count = min(value, most_value) * (_RIVAL if place else 1), count + 1
    may_optimise = may_narrow and history.last >= engine.SPLIT and not _has_stalled(history, engine.OPTIMISE, menu)
    for place in range(len(menu.optimisations) * may_optimise):
        iterations, value = int(menu.optimisations[place]), forecast.optimise_value * (_RIVAL if place else 1)
        is_due, price = iterations >= engine.LONG_RUN and is_lost(node, history.splits), split_work * iterations / 20
        _write_move(
            features[count], OPTIMISE, price, split_work, ahead, 1.0, iterations, 1.0 if is_due else 0.01, value
        )
        codes[count] = compiled_code_of(OPTIMISE, 0, iterations)
        omega[count], count = 2 * most_value + 1 if is_due else min(value, most_value), count + 1
    if may_narrow and menu.propagates and not is_made_on_this_level(history, engine.PROPAGATE):
        gain = history.gain[engine.PROPAGATE] if history.made[engine.PROPAGATE] else 0.01
        _write_move(features[count], PROPAGATE, split_work / 4, split_work, ahead, 1.0, 8, gain, 1.0)
        codes[count], omega[count], count = compiled_code_of(PROPAGATE, 0, 0), _LEAST_OMEGA, count + 1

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
        for column in range(PRICE, PRIOR_SHARE):
            row[column] = within(row[column], -FEATURE_LIMIT, FEATURE_LIMIT)
    return count
