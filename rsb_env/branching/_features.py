"""What a policy sees of a subproblem: a shortlist of candidates, each with FSB's score ω and a row of features.

Amounts of bound are shares of the gap that is left to close, and lengths are shares of the neuron's interval, so
nothing depends on the network's scale. The two sides of a split are `near`, which holds the mean primal point, and
`far`. Mirroring a neuron therefore changes nothing, and ReLUs and sigmoids are described alike.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .._errors import InputError
from ..verifier._direct import Direct
from ..verifier._kernel import scores
from ..verifier._kernel.blocks import copy
from ..verifier._kernel.dual import backward
from ..verifier._kernel.jit import inlined, kernel, routine
from ..verifier._kernel.lanes import WIDTH, Pointer, load, maximum, pointer, splat, store, total, where
from ..verifier._kernel.layout import Dual, Folded, Objective, unpack
from ..verifier._kernel.lines import activation, narrow, split_points, splittable
from ..verifier._kernel.lines import intercepts as intercepts_of
from ..verifier._kernel.scratch import Scratch
from ..verifier._neuron_problem import NeuronProblem
from ..verifier._problem import Subproblem
from ._heuristics import _REDUCTIONS, Fsb

FEATURE_VERSION = 1  # raise it whenever a feature changes its meaning: saved policies are then refused
FEATURE_NAMES = (
    "omega", "promise", "intercept", "error",
    "omega_to_best", "promise_to_best", "intercept_to_best", "error_to_best",
    "near_gain", "far_gain", "near_half_gain", "far_half_gain", "near_turn", "far_turn",
    "near_share", "mean_offset", "corner_offset", "reach", "layer", "multiplier",
    "all_intercepts", "all_errors", "all_multipliers", "all_excess",
)  # fmt: skip
FEATURE_LIMIT = 4.0
OMEGA_FLOOR, OMEGA_CEILING = 1e-3, 1e3

_RANKED = 4  # the first features, each of which is also given against the best candidate's
_LONGEST_SHORTLIST = 256
_FSB = Fsb()


@dataclass(frozen=True)
class FeatureSettings:
    """Which candidates are shortlisted, and how far each is looked into.

    Args:
        by_intercept: Candidates with the largest intercepts, as in FSB.
        by_babsr: Candidates with the largest BaBSR scores, as in FSB.
        by_error: Further candidates, with the largest relaxation errors at the mean primal point.
        reduce: How ω combines the estimates of the two children, as in FSB.
        half_step: Estimate each child a second time, with its multiplier moved only half as far.
        omega: The heuristic whose score is ω.
        lookahead: Estimate the children at all. Without it ω must be UPB's, and a decision costs far less.
    """

    by_intercept: int = _FSB.by_intercept
    by_babsr: int = _FSB.by_babsr
    by_error: int = 2
    reduce: Literal["min", "mean", "max"] = _FSB.reduce
    half_step: bool = True
    omega: Literal["fsb", "upb"] = "fsb"
    lookahead: bool = True

    def __post_init__(self) -> None:
        counts = self.by_intercept, self.by_babsr, self.by_error
        if not all(type(count) is int and count >= 0 for count in counts) or not 1 <= sum(counts) <= _LONGEST_SHORTLIST:
            raise InputError(
                f"by_intercept, by_babsr and by_error must be counts that sum to 1 to {_LONGEST_SHORTLIST}"
            )
        if self.reduce not in _REDUCTIONS:
            raise InputError(f"reduce must be one of {', '.join(_REDUCTIONS)}, not '{self.reduce}'")
        if self.omega != "upb" and not (self.omega == "fsb" and self.lookahead):
            raise InputError("omega must be upb, or fsb with lookahead")

    @property
    def shortlist_size(self) -> int:
        return self.by_intercept + self.by_babsr + self.by_error


class Description(NamedTuple):
    """The first `count` rows describe candidates; the others are zero."""

    count: int  # type: ignore[assignment]  # hides tuple.count
    neurons: np.ndarray  # int32 [rows]
    omega: np.ndarray  # float32 [rows]
    features: np.ndarray  # float32 [rows, len(FEATURE_NAMES)]
    previous: np.ndarray | None = None  # the row of the neuron that was split last, zero at a root; for graphs only


def describe(
    problem: NeuronProblem, subproblem: Subproblem, settings: FeatureSettings, rows: int | None = None
) -> Description:
    """Describe the shortlist. Given `rows`, fill them up with the other candidates, which get no lookahead."""
    size = max(settings.shortlist_size, rows or 0)
    neurons, omega = np.zeros(size, np.int32), np.zeros(size, np.float32)
    features, relaxation = np.zeros((size, len(FEATURE_NAMES)), np.float32), problem.relaxation
    count, subproblem.lookaheads = _describe_directly.call(
        problem.folded, problem.objective, problem.scratch, subproblem.state, subproblem.bound,
        relaxation.own_bias, relaxation.layer_position,
        settings.by_intercept, settings.by_babsr, settings.by_error, _REDUCTIONS[settings.reduce],
        bool(settings.half_step), bool(settings.lookahead), settings.omega == "upb", rows is not None,
        neurons, omega, features,
    )  # fmt: skip
    return Description(count, neurons, omega, features)


@inlined
def _within(value: float, least: float, most: float) -> float:
    """Clip a value; NaN, which float32 overflow in a state can give, becomes `least`."""
    return min(value, most) if value > least else least


@inlined
def _magnitude(share: float) -> float:
    return math.log(np.float32(_within(share, 0.0, OMEGA_CEILING) + OMEGA_FLOOR)) / 3 + 1


@inlined
def _signed(share: float) -> float:
    return math.copysign(math.log(np.float32(1 + 10 * abs(share))) / 2, share)


@routine
def _survey(
    folded: Folded, dual: Dual, intercepts: Pointer, errors: Pointer, pressures: Pointer
) -> tuple[float, float, float, float]:
    """Fill three arrays over the neurons, and sum the intercepts, errors, multipliers and broken constraints."""
    all_intercepts = all_errors = all_multipliers = all_excess = splat(np.float32(0))
    for j in range(0, folded.neurons, WIDTH):
        lower, upper, z = load(dual.lower, j), load(dual.upper, j), load(dual.mean_z, j)
        a, beta = load(dual.coefficient, folded.inputs + j), abs(load(dual.beta, j))
        is_candidate = splittable(folded, dual, j)
        intercept = where(is_candidate, maximum(intercepts_of(folded, dual, j), 0), 0)
        error = where(is_candidate, maximum(abs(a * (activation(folded, j, z) - load(dual.mean_h, j))), 0), 0)
        store(intercepts, j, intercept)
        store(errors, j, where(is_candidate, error, -1))
        store(pressures, j, where(is_candidate, intercept / (upper - lower), 0))
        all_intercepts += intercept
        all_errors += error
        all_multipliers += beta * (upper - lower)
        all_excess += beta * maximum(maximum(lower - z, z - upper), 0)
    return total(all_intercepts), total(all_errors), total(all_multipliers), total(all_excess)


@routine
def _extend(ranking: Pointer, neurons: int, chosen: Pointer, count: int, wanted: int) -> int:
    """Append the best candidates that are not yet chosen, and return the new count. This spoils `ranking`."""
    for k in range(count):
        ranking[chosen[k]] = -1
    return count + scores.take_best(ranking, neurons, wanted, pointer(chosen, count))


@routine
def _reach(folded: Folded, neuron: int, pressures: Pointer) -> float:
    """The later intercepts that one unit of this neuron's output bears on."""
    columns, variable, terms = folded.columns, folded.inputs + neuron, splat(np.float32(0))
    for block in range(columns.start[variable], columns.start[variable + 1]):
        terms += abs(load(columns.values, block * WIDTH)) * load(pressures, columns.column[block])
    return total(terms)


@routine
def _look_ahead(
    folded: Folded, objective: Objective, working: Pointer, parent: Pointer, size: int, neuron: int, side: int,
    half_step: bool,
) -> tuple[float, float, float]:  # fmt: skip
    """FSB's estimate of a child's bound, the estimate with λ moved half as far, and how far λ moved."""
    copy(parent, working, size)
    child = unpack(folded, working)
    before = child.multiplier[neuron]
    narrow(folded, child, neuron, side)
    full = half = backward(folded, objective, child)
    turn = child.multiplier[neuron] - before
    if half_step and turn != 0:
        child.beta[neuron] -= turn / 2
        half = backward(folded, objective, child)
    return full, half, abs(turn)


@kernel
def _describe(
    folded: Folded, objective: Objective, scratch: Scratch, state: np.ndarray, bound: float,
    bias: np.ndarray, layer_position: np.ndarray,
    by_intercept: int, by_babsr: int, by_error: int, reduction: int, half_step: bool,
    lookahead: bool, by_upb: bool, fill: bool, neurons: np.ndarray, omega: np.ndarray, features: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    """Return the number of rows written, and of the estimates of children that were made."""
    n, per_gap = folded.neurons, 1 / max(-bound, 1e-30)
    parent, working, chosen = pointer(state, 0), pointer(scratch.state, 0), pointer(neurons, 0)
    dual, ranking = unpack(folded, parent), pointer(scratch.optimiser, 0)
    intercepts, errors, pressures = pointer(ranking, n), pointer(ranking, 2 * n), pointer(ranking, 3 * n)
    sums = _survey(folded, dual, intercepts, errors, pressures)

    count = scores.shortlist(folded, dual, pointer(bias, 0), ranking, by_intercept, by_babsr, scores.BABSR_MAX, chosen)
    copy(errors, ranking, n)
    count = shortlisted = _extend(ranking, n, chosen, count, by_error)
    if fill:
        count = _extend(ranking, n, chosen, count, len(neurons) - count)
    for k in range(count, len(neurons)):
        neurons[k] = 0

    lookaheads = 0
    for k in range(count):
        j, row = neurons[k], pointer(features, k * features.shape[1])
        lower, upper, lane = dual.lower[j], dual.upper[j], j % WIDTH
        width, at = upper - lower, split_points(folded, dual, j - lane)[lane]
        near = int(dual.mean_z[j] < at)
        best_gains, near_gain, far_gain = 1.0, 0.0, 0.0
        for far in range(2):
            full, half, turn = bound, bound, 0.0
            if lookahead and k < shortlisted:
                full, half, turn = _look_ahead(folded, objective, working, parent, len(state), j, near ^ far, half_step)
                lookaheads += 1 + (half_step and turn != 0)
            gain = _within((full - bound) * per_gap, -OMEGA_CEILING, OMEGA_CEILING)
            half_gain = _within((half - bound) * per_gap, -OMEGA_CEILING, OMEGA_CEILING)
            near_gain, far_gain = far_gain, gain
            best_gains *= _within(max(gain, half_gain), 0.0, 1.0) + OMEGA_FLOOR
            row[8 + far], row[10 + far] = _signed(gain), _signed(half_gain)
            row[12 + far] = _magnitude(turn * width * per_gap)
        omega[k] = _within(scores.reduced(near_gain, far_gain, reduction) + OMEGA_FLOOR, OMEGA_FLOOR, OMEGA_CEILING)
        ends = activation(folded, j - lane, load(dual.upper, j - lane)), load(dual.lower, j - lane)
        rise = (ends[0] - activation(folded, j - lane, ends[1]))[lane]
        towards_near = (1 - 2 * near) / width

        row[0] = _magnitude(omega[k] - OMEGA_FLOOR)
        if by_upb:
            omega[k] = _within(intercepts[j] * per_gap + OMEGA_FLOOR, OMEGA_FLOOR, OMEGA_CEILING)
        row[1] = _magnitude(math.sqrt(best_gains))
        row[2] = _magnitude(intercepts[j] * per_gap)
        row[3] = _magnitude(errors[j] * per_gap)
        row[14] = 4 * ((lower if near else upper) - at) * towards_near - 2
        row[15] = _signed((dual.mean_z[j] - at) * towards_near)
        row[16] = _signed((dual.z[j] - at) * towards_near)
        row[17] = _magnitude(_reach(folded, j, pressures) * rise * per_gap)
        row[18] = 2 * layer_position[j] - 1
        row[19] = _magnitude(abs(dual.beta[j]) * width * per_gap) / 2
        for index in range(len(sums)):
            row[20 + index] = features[0, 20 + index] if k else _magnitude(sums[index] * per_gap)

    for column in range(_RANKED):
        best = features[0, column]
        for k in range(count):
            best = max(best, features[k, column])
        for k in range(count):
            features[k, _RANKED + column] = 2 * math.exp(3 * (features[k, column] - best)) - 1
    for k in range(count):
        for column in range(features.shape[1]):
            features[k, column] = _within(features[k, column], -FEATURE_LIMIT, FEATURE_LIMIT)
    return count, lookaheads


_describe_directly = Direct(_describe)
