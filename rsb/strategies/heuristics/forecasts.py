"""The schedule's model of what each move would gain and cost, in compiled code.

The tree below a subproblem is taken to cost `split work × 2^(growth × splits left)`. A move that takes a share g off
the gap takes the same share off that exponent. A move's value is the work that it saves, divided by its price.
"""

import math
from typing import NamedTuple

import numpy as np

from rsb.bounds.kernel import INTERCEPT, Folded, score, take_best
from rsb.compiled import (
    BLOCK,
    PRICES,
    ROW,
    STREAM,
    Doubles,
    Floats,
    Indices,
    Pointer,
    Struct,
    Workspace,
    borrow,
    charge,
    inlined,
    kernel,
    linked,
    pointer,
    routine,
    workspace,
)
from rsb.search import Subproblem
from rsb.search.engine import (
    ATTACK,
    CUT,
    NO_MOVE,
    OPTIMISE,
    PARTING,
    REBOUND,
    SPLIT,
    TIGHTEN,
    History,
    Node,
    Request,
    ask,
    dual_of,
    gap_of,
    want,
)

MOST_DOUBLINGS = 30
ENDS_TOGETHER = 8  # neurons in one batch of the tightening
_LARGEST_TREE = 3e11  # work; about half a minute. Nobody waits for a tree that would justify a dearer move
_MOST_COUNTED = 48  # intercepts; a gap that needs more is extrapolated from the last
_BUCKETS, _BUCKET_SHIFT = 256, 19  # of a float32's bits: sixteen buckets for each of sixteen halvings


class Model(NamedTuple):
    """The settings of `Schedule` that a forecast reads. An infinite price rules a move out."""

    growth: float
    tighten_price: float
    tighten_prior: float
    tighten_repeat: float
    tighten_recovery: float
    tighten_floor: float
    tighten_spread: float
    tighten_scaling: float
    tighten_tilt: float
    cut_price: float
    cut_prior: float
    cut_repeat: float
    cut_recovery: float
    cut_floor: float
    cut_drag: float
    optimise_price: float
    optimise_gain: float
    rebound_price: float
    rebound_prior: float
    rebound_growth: float
    split_overhead: float
    cut_overhead: float


class Forecast(Struct):
    left: float  # how many of the largest intercepts make up the gap
    split_work: float
    ahead: float  # the work of the tree below
    candidates: int
    optimise_value: float
    cut_gain: float
    cut_work: float
    cut_value: float
    tighten_gain: float  # of all candidates
    neuron_work: float  # of tightening one
    tighten_count: int  # the best number of them
    tighten_value: float
    intercepts: Floats  # these three are borrowed
    order: Indices  # the candidates, in their order for tightening
    shares: Doubles  # of its gain, for each number of batches


def splits_left(subproblem: Subproblem) -> float:
    foresee.call(subproblem.node, forecast := Forecast(), workspace())
    return forecast.left


def pass_work(folded: Folded) -> int:
    return PRICES[BLOCK] * len(folded.rows.column) + PRICES[ROW] * folded.neurons


def first_split_work(model: Model, one_pass: int) -> float:
    return model.split_overhead + 15 * one_pass


compiled_pass_work, _first_split_work = inlined(pass_work), inlined(first_split_work)


@inlined
def _bucket(value: float, largest: float) -> int:
    below = int(np.float32(largest).view(np.int32)) - int(np.float32(value).view(np.int32))
    return max(min(below >> _BUCKET_SHIFT, _BUCKETS - 1), 0)


@routine
def rank(scores: Pointer, neurons: int, order: np.ndarray) -> int:
    """A counting sort of the scores that are not negative, to within 4%. Returns how many there are."""
    starts, largest, count = pointer(order, neurons), np.float32(0), 0
    for bucket in range(_BUCKETS):
        starts[bucket] = 0
    for j in range(neurons):
        largest = scores[j] if scores[j] > largest else largest
    for j in range(neurons):
        if scores[j] >= 0:
            starts[_bucket(scores[j], largest)] += 1
    for bucket in range(_BUCKETS):
        size = starts[bucket]
        starts[bucket] = count
        count += size
    for j in range(neurons):
        if scores[j] >= 0:
            bucket = _bucket(scores[j], largest)
            order[starts[bucket]] = j
            starts[bucket] += 1
    return count


@routine
def _splits_left(intercepts: Pointer, order: np.ndarray, count: int, gap: float) -> float:
    for place in range(count):
        intercept = np.float64(intercepts[order[place]])
        if not intercept > 0:
            return place
        if intercept >= gap or place == _MOST_COUNTED - 1:
            return place + gap / intercept
        gap -= intercept
    return count


@routine
def _write_shares(intercepts: Pointer, order: np.ndarray, count: int, spread: float, shares: np.ndarray) -> int:
    """Returns the number of batches."""
    batches, summed = -(-count // ENDS_TOGETHER), 0.0
    for place in range(count):
        summed += min(np.float64(intercepts[order[place]]), 1e30)
        shares[place // ENDS_TOGETHER] = summed
    for batch in range(batches):
        alike = min((batch + 1) * ENDS_TOGETHER / count, 1.0)
        shares[batch] = (shares[batch] / (summed + 1e-300) + spread * alike) / (1 + spread)
    return batches


@inlined
def _gain(history: History, kind: int, prior: float, repeat: float, recovery: float, floor: float) -> float:
    if not history.made[kind]:
        return prior
    splits = history.splits - history.when[kind]
    if splits == 0:
        return repeat * max(history.gain[kind], 0.0)
    return max(history.first_gain[kind], 0.0) * (1 - math.exp(-recovery * splits)) + floor * splits


@kernel
def foresee(node: Node, forecast: Forecast, space: Workspace) -> None:
    """The first part of a forecast: the splits that are left."""
    folded = node.frame.folded
    forecast.intercepts, forecast.order = (
        borrow(space, folded.neurons, np.float32),
        borrow(space, folded.neurons + _BUCKETS, np.int32),
    )
    intercepts, order = pointer(forecast.intercepts, 0), forecast.order
    score(folded, dual_of(node, space), INTERCEPT, intercepts, intercepts)
    count = take_best(intercepts, folded.neurons, _MOST_COUNTED, pointer(order, 0))
    forecast.left = _splits_left(intercepts, order, count, gap_of(node))
    charge(space.meter, STREAM, 20 * count)


@linked
def weigh(node: Node, model: Model, forecast: Forecast, space: Workspace) -> None:
    """The rest of it."""
    folded, history, intercepts = node.frame.folded, node.history, pointer(forecast.intercepts, 0)
    position = node.frame.layer_position
    for j in range(folded.neurons):  # the intervals of later layers are looser
        intercepts[j] *= 1 + np.float32(model.tighten_tilt) * position[j]
    count = forecast.candidates = rank(intercepts, folded.neurons, forecast.order)
    charge(space.meter, STREAM, 2 * (folded.neurons + _BUCKETS) + 4 * count)

    one_pass, doublings = compiled_pass_work(folded), min(model.growth * forecast.left, MOST_DOUBLINGS)
    split_work = forecast.split_work = history.work[SPLIT] if history.splits else _first_split_work(model, one_pass)
    ahead = forecast.ahead = min(split_work * 2**doublings, _LARGEST_TREE)
    if history.last not in (NO_MOVE, PARTING, OPTIMISE, ATTACK, REBOUND):
        saving = ahead * (1 - 2 ** (-doublings * model.optimise_gain))
        forecast.optimise_value = saving / (model.optimise_price * split_work)

    gain = forecast.cut_gain = _gain(
        history, CUT, model.cut_prior, model.cut_repeat, model.cut_recovery, model.cut_floor
    )
    forecast.cut_work = max(history.work[CUT], model.cut_overhead + 100 * one_pass)
    forecast.cut_value = ahead * (1 - 2 ** (model.cut_drag - doublings * gain)) / (model.cut_price * forecast.cut_work)

    shares = forecast.shares = borrow(space, folded.neurons // ENDS_TOGETHER, np.float64)
    batches, each = _write_shares(intercepts, forecast.order, count, model.tighten_spread, shares), 10.0 * one_pass
    gain = _gain(
        history, TIGHTEN, model.tighten_prior, model.tighten_repeat, model.tighten_recovery, model.tighten_floor
    )
    if history.made[TIGHTEN] and batches:  # its gain is that of its own number of neurons
        size = max(history.size[TIGHTEN], float(ENDS_TOGETHER))
        each = history.work[TIGHTEN] / size
        gain /= shares[min(int(size) // ENDS_TOGETHER, batches) - 1] ** model.tighten_scaling
    forecast.tighten_gain, forecast.neuron_work, best_profit = gain, each, -np.inf
    for batch in range(batches):
        saving = ahead * (1 - 2 ** (-doublings * gain * shares[batch]))
        price = model.tighten_price * each * ENDS_TOGETHER * (batch + 1)
        if not saving - price > best_profit:  # the profit is concave
            break
        forecast.tighten_count, forecast.tighten_value = min((batch + 1) * ENDS_TOGETHER, count), saving / price
        best_profit = saving - price


@linked
def ask_tightening(
    node: Node, forecast: Forecast, count: int, iterations: int, request: Request, space: Workspace
) -> bool:
    """Of the first so many neurons in the forecast's order."""
    folded = node.frame.folded
    is_wanted = borrow(space, folded.inputs + folded.neurons, np.int8)
    for variable in range(len(is_wanted)):
        is_wanted[variable] = 0
    for place in range(min(count, forecast.candidates)):
        is_wanted[folded.inputs + forecast.order[place]] = 1
    return ask(request, TIGHTEN, want(request, is_wanted), iterations)
