"""The best hand-made strategy. It weighs what each move lately gained on this path against what that move costs.

The tree below a subproblem is taken to cost `split work × 2^(growth × splits left)`. A move that takes a share g off
the gap takes the same share off that exponent. The move that saves most for its work is made, if it saves more than it
costs; otherwise the subproblem is split. `benchmarks/tune_schedule.py` chose the defaults on validation instances.
"""

import math
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from rsb.bounds.kernel import MAXIMUM, Folded, intercepts_of
from rsb.compiled import BLOCK, CALL, PRICES, ROW, spend
from rsb.operators import OPERATORS
from rsb.search import Cut, Move, Optimise, Rebound, Subproblem, Tighten, has_curves, plain_split
from rsb.support import InputError

from .few_inputs import few_inputs_move
from .forcing import forcing_move
from .lost_lines import long_run_if_lost
from .outlook import Record, dive_depth, gain_of, records_of, splits_left

_MOST_DOUBLINGS = 30
_LARGEST_TREE = 3e11  # work; about half a minute. Nobody waits for a tree that would justify a dearer move
_MOST_IDLE = 48  # short of the driver's limit, so that the schedule chooses its own split
_ENDS_TOGETHER = 8  # neurons in one batch of the tightening
_MOST_LEAVES = 256
_LEAST_REBOUND_GAIN = 0.1
_MOST_STRETCH = 8  # of the splits that are left; if even that would not justify a rebound, no dive is made
_OPTIONAL = ("tighten", "cut", "optimise", "rebound", "propagate")


@dataclass(frozen=True)
class Schedule:
    """The default strategy. It makes every kind of move.

    `without` leaves kinds out, as in `cut+tighten`; they are tighten, cut, optimise, rebound and propagate. The other
    settings are positive numbers that are tuned together, and a later release may replace them.

    A `price` is how many times its work a move has to save, and a `prior` the gain expected of a move that the path
    has not tried. A `repeat` is the share of its last gain that is expected if it is made again at once, a `recovery`
    how fast its first gain returns with each split, and a `floor` what each split adds to that.
    """

    without: str = ""
    growth: float = 1.38
    least_left: float = 1.18  # with fewer splits left, nothing but a split is considered
    lookahead: float = 1.83  # candidates that FSB looks at, for each split that is left
    shortlist: float = 5.19  # and at most

    tighten_price: float = 0.636
    tighten_prior: float = 0.153
    tighten_repeat: float = 0.585
    tighten_recovery: float = 0.274
    tighten_floor: float = 0.0148
    tighten_spread: float = 0.25  # the gain that all neurons give alike, against that by their intercepts
    tighten_scaling: float = 0.7  # how far a gain is scaled up from the neurons that gave it to all
    tighten_iterations: float = 3.42

    cut_price: float = 1.04
    cut_prior: float = 0.156
    cut_repeat: float = 1.38
    cut_recovery: float = 0.245
    cut_floor: float = 0.00592
    cut_drag: float = 0.295  # doublings that are lost because cuts make every later move dearer
    cut_share: float = 0.247  # new cuts for each neuron
    cut_iterations: float = 19.4

    optimise_price: float = 2.48
    optimise_gain: float = 0.0121

    rebound_price: float = 2.77
    rebound_prior: float = 0.282
    rebound_repeat: float = 1.06
    rebound_growth: float = 0.739  # in place of `growth`, as the other moves will shorten the search too
    rebound_dive: float = 0.5  # splits that are left, for each level of a dive

    def __post_init__(self) -> None:
        if not (isinstance(self.without, str) and set(self.without.split("+")) <= {"", *_OPTIONAL}):
            raise InputError(f"without must name some of {', '.join(_OPTIONAL)}, joined by +, not {self.without!r}")
        for name, value in vars(self).items():
            if name != "without" and not (isinstance(value, int | float) and 0 < value < 1000):
                raise InputError(f"{name} must be a number above 0 and below 1000, not {value!r}")

    def __call__(self, subproblem: Subproblem) -> Move:
        if switch := few_inputs_move(subproblem):
            return switch
        problem = subproblem.problem
        if problem.splits == "inputs":
            return plain_split(subproblem)
        if "propagate" not in self.without and (forced := forcing_move(subproblem)):
            return forced
        left = splits_left(subproblem)
        if subproblem.depth == 0 and "rebound" not in self.without and (rebound := self._rebound(subproblem, left)):
            return rebound
        if subproblem.others:
            return plain_split(subproblem)  # any move but the last two parts the goals
        if "optimise" not in self.without and (long_run := long_run_if_lost(subproblem)):
            return long_run
        if left > self.least_left and subproblem.idle < _MOST_IDLE and (move := self._narrowing(subproblem, left)):
            return move
        shortlist = round(min(self.lookahead * left, self.shortlist))
        if shortlist <= 1:
            return plain_split(subproblem)
        return problem.move_of(problem.best_by_lookahead(subproblem, shortlist, 0, MAXIMUM))

    def _narrowing(self, subproblem: Subproblem, left: float) -> Move | None:
        folded, (records, split_work) = subproblem.problem.folded, records_of(subproblem)
        one_pass, doublings = _pass_work(folded), min(self.growth * left, _MOST_DOUBLINGS)
        split_work = split_work or _split_work(folded)
        ahead = min(split_work * 2**doublings, _LARGEST_TREE)
        spend(CALL, 10)

        best, best_value = cast(Move | None, None), 1.0
        last = subproblem.last
        if last and type(last.move) is not Optimise and "optimise" not in self.without:
            value = ahead * (1 - 2 ** (-doublings * self.optimise_gain)) / (self.optimise_price * split_work)
            if value > best_value:
                best, best_value = Optimise(), value

        record = records.get(Cut)
        gain = _forecast(record, self.cut_prior, self.cut_repeat, self.cut_recovery, self.cut_floor)
        work = max(record.step.work if record else 0, 8e6 + 100 * one_pass)
        value = ahead * (1 - 2 ** (self.cut_drag - doublings * gain)) / (self.cut_price * work)
        if value > best_value and "cut" not in self.without and _has_rectifiers(subproblem.problem.relaxation.folded):
            count = math.ceil(self.cut_share * subproblem.problem.relaxation.folded.neurons)
            best, best_value = Cut(count, math.ceil(self.cut_iterations)), value

        record = records.get(Tighten)
        gain = _forecast(record, self.tighten_prior, self.tighten_repeat, self.tighten_recovery, self.tighten_floor)
        each = record.step.work / _size_of(record.step.move) if record else 10 * one_pass
        least_work = self.tighten_price * each * _ENDS_TOGETHER
        if "tighten" in self.without or ahead * (1 - 2 ** (-doublings * gain)) < best_value * least_work:
            return best
        neurons, shares = self._ranked(subproblem)
        if record:  # its gain is that of its own number of neurons
            gain /= shares[min(_size_of(record.step.move) // _ENDS_TOGETHER, len(shares)) - 1] ** self.tighten_scaling
        savings, works = ahead * (1 - 2 ** (-doublings * gain * shares)), least_work * np.arange(1, len(shares) + 1)
        batches = int((savings - works).argmax()) + 1
        if savings[batches - 1] > best_value * works[batches - 1]:
            return Tighten(subproblem.problem.ids[neurons[: batches * _ENDS_TOGETHER]], round(self.tighten_iterations))
        return best

    def _ranked(self, subproblem: Subproblem) -> tuple[np.ndarray, np.ndarray]:
        """The neurons by falling intercept, and the share of a tightening's gain that each number of batches gives."""
        intercepts = intercepts_of(subproblem.problem.folded, subproblem.state)
        order = np.flatnonzero(intercepts >= 0)
        order = order[np.argsort(-intercepts[order], kind="stable")]
        counts = np.append(np.arange(_ENDS_TOGETHER, len(order), _ENDS_TOGETHER), len(order))
        sums = np.minimum(intercepts[order], 1e30).cumsum(dtype=float)[counts - 1]
        spend(CALL, 25 + len(order) // 50)
        return order, (sums / (sums[-1] + 1e-300) + self.tighten_spread * counts / len(order)) / (
            1 + self.tighten_spread
        )

    def _rebound(self, subproblem: Subproblem, left: float) -> Rebound | None:
        problem, last = subproblem.problem, subproblem.last
        if last is None:
            later = 1 - problem.relaxation.layer_start[1] / problem.folded.neurons  # the first layer's bounds are exact
            leaves, gain, work = (
                4,
                self.rebound_prior * later,
                12.0 * problem.folded.neurons * _pass_work(problem.folded),
            )
        elif type(last.move) is Rebound and last.move.leaves < _MOST_LEAVES:
            leaves, gain, work = 4 * last.move.leaves, self.rebound_repeat * gain_of(last), 3.5 * last.work
        else:
            return None
        if gain <= _LEAST_REBOUND_GAIN:
            return None
        each_goal = np.array([left, *map(splits_left, subproblem.others)])

        def pays(stretch: float) -> bool:
            doublings = np.minimum(self.rebound_growth * stretch * each_goal, _MOST_DOUBLINGS)
            saving = _split_work(problem.folded) * (2**doublings * (1 - 2 ** (-doublings * gain))).sum()
            return bool(saving > self.rebound_price * work)

        if pays(1):
            return Rebound(leaves)
        if not pays(_MOST_STRETCH) or has_curves(problem.relaxation):
            return None
        # Where intervals are loose, splits give far less than their intercepts, and this move will not be legal again.
        return Rebound(leaves) if pays(self.rebound_dive * dive_depth(subproblem) / max(left, 1e-9)) else None


def _has_rectifiers(folded: Folded) -> bool:
    return any(OPERATORS[kind].is_rectifier for kind in set(folded.kind.tolist()))


def _pass_work(folded: Folded) -> int:
    return PRICES[BLOCK] * len(folded.rows.column) + PRICES[ROW] * folded.neurons


def _split_work(folded: Folded) -> int:
    return 400_000 + 15 * _pass_work(folded)


def _forecast(record: Record | None, prior: float, repeat: float, recovery: float, floor: float) -> float:
    if record is None:
        return prior
    if not record.splits:
        return repeat * gain_of(record.step)
    return record.first_gain * (1 - math.exp(-recovery * record.splits)) + floor * record.splits


def _size_of(tightening: Any) -> int:
    return max(np.size(tightening.candidates), _ENDS_TOGETHER)
