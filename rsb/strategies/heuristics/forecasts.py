"""The schedule's model of what each move would gain and cost, in compiled code.

The tree below a subproblem is taken to cost `split work × 2^(growth × splits left)`. A move that takes a share g off
the gap takes the same share off that exponent. A move's value is the work that it saves, divided by its price.
"""

import math
from typing import NamedTuple

import numpy as np

from rsb.bounds.kernel import INTERCEPT, Folded, Scratch, score, take_best, unpack
from rsb.compiled import BLOCK, CALL, PRICES, ROW, STREAM, Direct, Pointer, charge, inlined, kernel, pointer, routine
from rsb.formats import Network
from rsb.search import Subproblem, trails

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


class Forecast(NamedTuple):
    left: float  # how many of the largest intercepts make up the gap
    split_work: float
    ahead: float  # the work of the tree below
    candidates: float
    optimise_value: float
    cut_gain: float
    cut_work: float
    cut_value: float
    tighten_gain: float  # of all candidates
    neuron_work: float  # of tightening one
    tighten_count: float  # the best number of them
    tighten_value: float


def forecast_of(subproblem: Subproblem, model: Model) -> tuple[Forecast, np.ndarray, np.ndarray]:
    """With the candidates in their order for tightening, and the share of its gain for each number of batches."""
    folded = (problem := subproblem.problem).folded
    order, shares = forecast_memory(folded)
    numbers = compiled_forecast.call(
        folded,
        problem.scratch,
        subproblem.state,
        subproblem.gap,
        subproblem.trail,
        model,
        problem.layer_position,
        order,
        shares,
    )
    return tuple.__new__(Forecast, numbers), order, shares


def forecast_memory(folded: Folded) -> tuple[np.ndarray, np.ndarray]:
    return np.empty(folded.neurons + _BUCKETS, np.int32), np.empty(folded.neurons // ENDS_TOGETHER)


def pass_work(folded: Folded) -> int:
    return PRICES[BLOCK] * len(folded.rows.column) + PRICES[ROW] * folded.neurons


def next_rebound(subproblem: Subproblem, prior: float, repeat: float) -> tuple[int, float, float]:
    """Its leaves, and the gain and the work that are expected of it."""
    problem, (when, gain, _, work, leaves) = subproblem.problem, subproblem.trail[trails.REBOUND : trails.ATTACK]
    if when >= 0:
        return 4 * int(leaves), repeat * gain, 3.5 * work
    later = 1 - problem.relaxation.layer_start[1] / problem.folded.neurons  # the first layer's bounds are exact
    return 4, prior * later, 12.0 * problem.folded.neurons * pass_work(problem.folded)


def rebound_saving(folded: Folded, doublings: np.ndarray, gain: float) -> float:
    """The work that a rebound spares, given the doublings of each goal's tree."""
    doublings = np.minimum(doublings, MOST_DOUBLINGS)
    return first_split_work(pass_work(folded)) * (2**doublings * (1 - 2 ** (-doublings * gain))).sum()


def attack_work(network: Network, level: int) -> float:
    """A network with fewer weights gets more rounds in the same level."""
    return 1200 * max(network.weights, 100_000) * 3.0**level


def first_split_work(one_pass: int) -> float:
    return 400_000.0 + 15 * one_pass


_pass_work, _first_split_work = inlined(pass_work), inlined(first_split_work)


@inlined
def _bucket(value: float, largest: float) -> int:
    below = int(np.float32(largest).view(np.int32)) - int(np.float32(value).view(np.int32))
    return max(min(below >> _BUCKET_SHIFT, _BUCKETS - 1), 0)


@routine
def _rank(scores: Pointer, neurons: int, order: np.ndarray) -> int:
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
def _gain(trail: trails.Trail, record: int, prior: float, repeat: float, recovery: float, floor: float) -> float:
    if trail[record + trails.WHEN] < 0:
        return prior
    splits = trail[trails.SPLITS] - trail[record + trails.WHEN]
    if splits == 0:
        return repeat * max(trail[record + trails.GAIN], 0.0)
    return max(trail[record + trails.FIRST_GAIN], 0.0) * (1 - math.exp(-recovery * splits)) + floor * splits


@kernel
def _forecast(
    folded: Folded, scratch: Scratch, state: np.ndarray, gap: float, trail: trails.Trail, model: Model,
    layer_position: np.ndarray, order: np.ndarray, shares: np.ndarray,
) -> tuple[float, ...]:  # fmt: skip
    intercepts = pointer(scratch.optimiser, 0)
    score(folded, unpack(folded, pointer(state, 0), scratch.meter), INTERCEPT, intercepts, intercepts)
    left = _splits_left(intercepts, order, take_best(intercepts, folded.neurons, _MOST_COUNTED, pointer(order, 0)), gap)
    for j in range(folded.neurons):  # the intervals of later layers are looser
        intercepts[j] *= 1 + np.float32(model.tighten_tilt) * layer_position[j]
    count = _rank(intercepts, folded.neurons, order)
    charge(scratch.meter, CALL, 4)
    charge(scratch.meter, STREAM, 2 * (folded.neurons + _BUCKETS) + 4 * count)

    one_pass, doublings = _pass_work(folded), min(model.growth * left, MOST_DOUBLINGS)
    split_work = trail[trails.SPLIT + trails.MOVE_WORK] if trail[trails.SPLITS] > 0 else _first_split_work(one_pass)
    ahead = min(split_work * 2**doublings, _LARGEST_TREE)
    optimise_value = ahead * (1 - 2 ** (-doublings * model.optimise_gain)) / (model.optimise_price * split_work)
    if trail[trails.LAST_RECORD] in (trails.NO_MOVE, trails.PARTING, trails.OPTIMISE, trails.ATTACK):
        optimise_value = 0.0

    cut_gain = _gain(trail, trails.CUTS, model.cut_prior, model.cut_repeat, model.cut_recovery, model.cut_floor)
    cut_work = max(trail[trails.CUTS + trails.MOVE_WORK], 8e6 + 100 * one_pass)
    cut_value = ahead * (1 - 2 ** (model.cut_drag - doublings * cut_gain)) / (model.cut_price * cut_work)

    batches, each = _write_shares(intercepts, order, count, model.tighten_spread, shares), 10.0 * one_pass
    gain = _gain(
        trail, trails.TIGHTEN, model.tighten_prior, model.tighten_repeat, model.tighten_recovery, model.tighten_floor
    )
    if trail[trails.TIGHTEN + trails.WHEN] >= 0 and batches:  # its gain is that of its own number of neurons
        size = max(
            trail[trails.TIGHTEN + trails.SIZE] if trail[trails.TIGHTEN + trails.SIZE] > 0 else float(count),
            float(ENDS_TOGETHER),
        )
        each = trail[trails.TIGHTEN + trails.MOVE_WORK] / size
        gain /= shares[min(int(size) // ENDS_TOGETHER, batches) - 1] ** model.tighten_scaling
    best, best_profit, tighten_value = 0, -np.inf, 0.0
    for batch in range(batches):
        saving = ahead * (1 - 2 ** (-doublings * gain * shares[batch]))
        price = model.tighten_price * each * ENDS_TOGETHER * (batch + 1)
        if not saving - price > best_profit:  # the profit is concave
            break
        best, best_profit, tighten_value = min((batch + 1) * ENDS_TOGETHER, count), saving - price, saving / price
    return (
        left, split_work, ahead, float(count), optimise_value, cut_gain, cut_work, cut_value,
        gain, each, float(best), tighten_value,
    )  # fmt: skip


compiled_forecast = Direct(_forecast)
