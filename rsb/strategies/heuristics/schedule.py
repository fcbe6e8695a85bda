"""The best hand-made strategy. It weighs what each move lately gained on this path against what that move costs.

The move with the largest value by `forecasts` is made, if it saves more than its price; otherwise the subproblem is
split. `benchmarks/tune_schedule.py` chose the defaults on validation instances.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsb.bounds.kernel import MAXIMUM
from rsb.search import (
    FEW_INPUTS,
    Attack,
    Cut,
    Move,
    Optimise,
    Rebound,
    Subproblem,
    Tighten,
    has_curves,
    has_rectifiers,
    plain_split,
    trails,
)
from rsb.support import InputError

from .few_inputs import few_inputs_move
from .forcing import forcing_move
from .forecasts import Forecast, Model, attack_work, forecast_of, next_rebound, rebound_saving
from .lost_lines import long_run_if_lost
from .outlook import dive_depth

MOST_NARROWINGS = 48  # in a row; short of the driver's limit, so that the schedule chooses its own split
LAST_REBOUND = 256  # leaves
_LEAST_REBOUND_GAIN = 0.1
_MOST_STRETCH = 8  # of the splits that are left; if even that would not justify a rebound, no dive is made
_OPTIONAL = ("tighten", "cut", "optimise", "rebound", "propagate", "attack")


def special_move(subproblem: Subproblem, may_propagate: bool = True) -> Move | None:
    """For stalls and Boolean formulas, where the bound's gains say nothing about which move is good."""
    if (move := few_inputs_move(subproblem)) or not may_propagate or subproblem.problem.splits == "inputs":
        return move
    return forcing_move(subproblem)


def follows_forecasts(subproblem: Subproblem) -> bool:
    """Whether the forecasts alone decide the schedule's move, here and after any splits. Stretches rely on this."""
    relaxation = subproblem.problem.relaxation
    return not (
        subproblem.last is None
        or subproblem.is_opening
        or subproblem.trail[trails.PROPAGATE + trails.WHEN] >= 0
        or len(relaxation.free_inputs) <= FEW_INPUTS
        or has_curves(relaxation)
    )


@dataclass(frozen=True)
class Schedule:
    """The hand-made strategy. It makes every kind of move.

    `without` leaves kinds out, as in `cut+tighten`; they are tighten, cut, optimise, rebound, propagate and attack.
    The other settings are positive numbers that are tuned together, and a later release may replace them.

    A `price` is how many times its work a move has to save, and a `prior` the gain expected of a move that the path
    has not tried. A `repeat` is the share of its last gain that is expected if it is made again at once, a `recovery`
    how fast its first gain returns with each split, and a `floor` what each split adds to that.
    """

    without: str = ""
    growth: float = 0.96
    least_left: float = 0.87  # with fewer splits left, nothing but a split is considered
    lookahead: float = 2.05  # candidates that FSB looks at, for each split that is left
    shortlist: float = 7.14  # and at most

    tighten_price: float = 0.604
    tighten_prior: float = 0.132
    tighten_repeat: float = 1.58
    tighten_recovery: float = 0.216
    tighten_floor: float = 0.0069
    tighten_spread: float = 0.259  # the gain that all neurons give alike, against that by their intercepts
    tighten_scaling: float = 0.877  # how far a gain is scaled up from the neurons that gave it to all
    tighten_tilt: float = 0.948  # how far the last layer is preferred to the first
    tighten_iterations: float = 4.37

    cut_price: float = 0.249
    cut_prior: float = 0.278
    cut_repeat: float = 0.571
    cut_recovery: float = 0.497
    cut_floor: float = 0.00998
    cut_drag: float = 0.228  # doublings that are lost because cuts make every later move dearer
    cut_share: float = 0.799  # new cuts for each neuron
    cut_iterations: float = 14.3

    optimise_price: float = 3.73
    optimise_gain: float = 0.00815

    rebound_price: float = 2.77
    rebound_prior: float = 0.282
    rebound_repeat: float = 1.06
    rebound_growth: float = 0.739  # in place of `growth`, as the other moves will shorten the search too
    rebound_dive: float = 0.5  # splits that are left, for each level of a dive

    attack_price: float = 784.0  # times an attack's work that the tree ahead must be, for the attack to come first
    attack_before_rebound: float = 4.17  # the same for the work of a rebound, and a stronger attack

    def __post_init__(self) -> None:
        if not (isinstance(self.without, str) and set(self.without.split("+")) <= {"", *_OPTIONAL}):
            raise InputError(f"without must name some of {', '.join(_OPTIONAL)}, joined by +, not {self.without!r}")
        for name, value in vars(self).items():
            if name != "without" and not (isinstance(value, int | float) and 0 < value < 1e6):
                raise InputError(f"{name} must be a number above 0 and below a million, not {value!r}")

    def __call__(self, subproblem: Subproblem) -> Move:
        if special := special_move(subproblem, "propagate" not in self.without):
            return special
        problem = subproblem.problem
        if problem.splits == "inputs":
            return plain_split(subproblem)
        forecast, order, _ = forecast_of(subproblem, self.model)
        left = forecast.left
        if subproblem.is_opening and (opening := self._opening(subproblem, forecast)):
            return opening
        if subproblem.others:
            return plain_split(subproblem)  # any move but the last two parts the goals
        if "optimise" not in self.without and (long_run := long_run_if_lost(subproblem)):
            return long_run
        may_narrow = left > self.least_left and subproblem.idle < MOST_NARROWINGS
        if may_narrow and (move := self._narrowing(subproblem, forecast, order)):
            return move
        shortlist = round(min(self.lookahead * left, self.shortlist))
        if shortlist <= 1:
            return plain_split(subproblem)
        return problem.move_of(problem.best_by_lookahead(subproblem, shortlist, 0, MAXIMUM))

    @cached_property
    def model(self) -> Model:
        left_out = {f"{kind}_price" for kind in self.without.split("+")}
        return Model(*(math.inf if name in left_out else float(getattr(self, name)) for name in Model._fields))

    def _narrowing(self, subproblem: Subproblem, forecast: Forecast, order: np.ndarray) -> Move | None:
        problem, best = subproblem.problem, max(1.0, forecast.optimise_value, forecast.tighten_value)
        if forecast.cut_value > best and has_rectifiers(problem.relaxation):
            return Cut(math.ceil(self.cut_share * problem.relaxation.folded.neurons), math.ceil(self.cut_iterations))
        if best == 1:
            return None
        if best == forecast.optimise_value:
            return Optimise()
        return Tighten(problem.ids[order[: int(forecast.tighten_count)]], round(self.tighten_iterations))

    def _opening(self, subproblem: Subproblem, forecast: Forecast) -> Attack | Rebound | None:
        """The moves that serve all goals at once. An attack comes first where the next thing would cost far more."""
        trail, problem = subproblem.trail, subproblem.problem

        def attack_before(work: float, level: int) -> Attack | None:
            is_due = level > trail[trails.ATTACK + trails.SIZE] and work > attack_work(problem.case.network, level)
            return Attack(level) if is_due and "attack" not in self.without else None

        if attack := attack_before(forecast.ahead / self.attack_price, 1):
            return attack
        leaves, gain, work = next_rebound(subproblem, self.rebound_prior, self.rebound_repeat)
        if "rebound" in self.without or leaves > LAST_REBOUND or not self._pays(subproblem, forecast.left, gain, work):
            return None
        return attack_before(work / self.attack_before_rebound, 2) or Rebound(leaves)

    def _pays(self, subproblem: Subproblem, left: float, gain: float, work: float) -> bool:
        """Whether a rebound does."""
        problem = subproblem.problem
        if gain <= _LEAST_REBOUND_GAIN:
            return False
        each_goal = np.array([left, *(forecast_of(other, self.model)[0].left for other in subproblem.others)])

        def pays(stretch: float) -> bool:
            saving = rebound_saving(problem.folded, self.rebound_growth * stretch * each_goal, gain)
            return bool(saving > self.rebound_price * work)

        if pays(1):
            return True
        if not pays(_MOST_STRETCH) or has_curves(problem.relaxation):
            return False
        # Where intervals are loose, splits give far less than their intercepts, and this move will not be legal again.
        return pays(self.rebound_dive * dive_depth(subproblem) / max(left, 1e-9))
