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
from rsb.search import Cut, Move, Optimise, Rebound, Subproblem, Tighten, plain_split
from rsb.support import InputError

from .few_inputs import few_inputs_move
from .forcing import forcing_move
from .outlook import Record, gain_of, records_of, splits_left

_MOST_DOUBLINGS = 60
_MOST_IDLE = 48  # short of the driver's limit, so that the schedule chooses its own split
_ENDS_TOGETHER = 8  # neurons in one batch of the tightening
_MOST_LEAVES = 256
_LEAST_REBOUND_GAIN = 0.1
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
    growth: float = 1.34
    horizon: float = 29.0  # doublings; a tree that is larger still does not make dearer moves worth while
    least_left: float = 1.38  # with fewer splits left, nothing but a split is considered
    lookahead: float = 1.63  # candidates that FSB looks at, for each split that is left
    shortlist: float = 7.79  # and at most

    tighten_price: float = 0.807
    tighten_prior: float = 0.121
    tighten_repeat: float = 0.396
    tighten_recovery: float = 0.228
    tighten_floor: float = 0.0207
    tighten_share: float = 1.15  # of all intercepts, that the neurons to tighten make up
    tighten_spend: float = 0.31  # the most that it may cost, as a share of the tree
    tighten_iterations: float = 3.63

    cut_price: float = 1.16
    cut_prior: float = 0.171
    cut_repeat: float = 1.05
    cut_recovery: float = 0.266
    cut_floor: float = 0.00423
    cut_drag: float = 0.263  # doublings that are lost because cuts make every later move dearer
    cut_share: float = 0.32  # new cuts for each neuron
    cut_iterations: float = 13.5

    optimise_price: float = 2.77
    optimise_gain: float = 0.0173

    rebound_price: float = 1.42
    rebound_prior: float = 0.21
    rebound_repeat: float = 1.06
    rebound_growth: float = 0.677  # in place of `growth`, as the other moves will shorten the search too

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
        ahead = split_work * 2 ** min(doublings, self.horizon)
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
        most = 0 if "tighten" in self.without else int(self.tighten_spend * ahead / each)
        if most and ahead * (1 - 2 ** (-doublings * gain)) > best_value * self.tighten_price * each * _ENDS_TOGETHER:
            neurons, covered = self._neurons_to_tighten(subproblem, most)
            saving = ahead * (1 - 2 ** (-doublings * gain * covered))
            if saving > best_value * self.tighten_price * each * max(len(neurons), _ENDS_TOGETHER):
                best = Tighten(subproblem.problem.ids[neurons], round(self.tighten_iterations))
        return best

    def _neurons_to_tighten(self, subproblem: Subproblem, most: int) -> tuple[np.ndarray, float]:
        """Those with the largest intercepts, in whole batches, and how much of the wanted share they cover."""
        intercepts = intercepts_of(subproblem.problem.folded, subproblem.state)
        order = np.flatnonzero(intercepts >= 0)
        order = order[np.argsort(-intercepts[order], kind="stable")]
        sums = intercepts[order].cumsum(dtype=float)
        wanted = min(self.tighten_share, 1) * sums[-1]
        count = min(int(sums.searchsorted(wanted)) + 1, most)
        if self.tighten_share > 1:  # also some that cost the bound nothing yet
            count = min(int(self.tighten_share * count), most)
        count = min(-(-count // _ENDS_TOGETHER) * _ENDS_TOGETHER, len(order))
        spend(CALL, 15 + len(order) // 50)
        return order[:count], min(sums[count - 1] / (wanted + 1e-300), 1)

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
        saving = 0.0
        for own in left, *map(splits_left, subproblem.others):
            doublings = min(self.rebound_growth * own, _MOST_DOUBLINGS)
            saving += _split_work(problem.folded) * 2**doublings * (1 - 2 ** (-doublings * gain))
        return Rebound(leaves) if gain > _LEAST_REBOUND_GAIN and saving > self.rebound_price * work else None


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
