"""The best hand-made strategy. It weighs what each move lately gained on this path against what that move costs.

The move with the largest value by `forecasts` is made, if it saves more than its price; otherwise the subproblem is
split. `benchmarks/tune_schedule.py` chose the defaults on validation instances.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated

from rsb.bounds.kernel import MAXIMUM
from rsb.compiled import Like, Struct, Workspace, linked, on_stack, struct_at, workspace
from rsb.search import MOST_CUTS, MOST_ITERATIONS, Attack, Move, Rebound, Subproblem, move_by, plain_split, plan_for
from rsb.search.engine import ATTACK, CUT, LONG_RUN, OPTIMISE, Node, Plan, Request, ask, ask_choice, plain_choice
from rsb.support import InputError

from .forecasts import Forecast, Model, ask_tightening, foresee, weigh
from .opening import LAST_REBOUND, MOST_STRETCH, Outlook, attack_work
from .special import is_forcing, is_lost, special_move
from .splits import BY_ESTIMATES, Rule, best_split

MOST_NARROWINGS = 48  # in a row; short of the loop's limit, so that the schedule chooses its own split
_LEAST_REBOUND_GAIN = 0.1
_FURTHER_ITERATIONS = 20
_REBOUND_ITERATIONS = 8  # more gain next to nothing
_OPTIONAL = ("tighten", "cut", "optimise", "rebound", "propagate", "attack")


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

    cut_price: float = 0.0747
    cut_prior: float = 0.433
    cut_repeat: float = 0.115
    cut_recovery: float = 0.536
    cut_floor: float = 0.0084
    cut_drag: float = 0.179  # doublings that are lost because cuts make every later move dearer
    cut_share: float = 1.65  # new cuts for each neuron
    cut_iterations: float = 31.6
    cut_overhead: float = 1.9e6  # the work that a first cut is expected to take besides its passes
    split_overhead: float = 5e4

    optimise_price: float = 3.73
    optimise_gain: float = 0.00815

    slopes_price: float = 1.26  # a rebound with one leaf, which only optimises the slopes
    slopes_prior: float = 0.306
    slopes_hope: float = 56.1  # splits left for each goal, beyond which slopes alone do not help

    rebound_overhead: float = 3.5e7  # for each layer, what folding it anew takes in work and in Python
    rebound_price: float = 2.73
    rebound_prior: float = 0.291
    rebound_repeat: float = 1.07
    rebound_growth: float = 0.535  # in place of `growth`, as the other moves will shorten the search too
    rebound_trial: float = 0.0809  # of its price, that a trial of the search on a deep network may take

    attack_price: float = 400.0  # times an attack's work that the tree ahead must be, for the attack to come first
    attack_before_rebound: float = 3.87  # the same for the work of a rebound, and a stronger attack

    def __post_init__(self) -> None:
        if not (isinstance(self.without, str) and set(self.without.split("+")) <= {"", *_OPTIONAL}):
            raise InputError(f"without must name some of {', '.join(_OPTIONAL)}, joined by +, not {self.without!r}")
        for name, value in vars(self).items():
            if name != "without" and not (isinstance(value, int | float) and 0 < value < 1e12):
                raise InputError(f"{name} must be a number above 0 and below 1e12, not {value!r}")

    def __call__(self, subproblem: Subproblem) -> Move:
        subproblem.check_open()
        if subproblem.is_opening and (move := self._opening(subproblem)):
            return move
        return plain_split(subproblem) if subproblem.others else move_by(self.plan, subproblem)  # any split parts goals

    @property
    def model(self) -> Model:
        left_out = {f"{kind}_price" for kind in self.without.split("+")}
        return Model(*(math.inf if name in left_out else float(getattr(self, name)) for name in Model._fields))

    @property
    def plan(self) -> Plan:
        return _plan_of(self)

    def first_move(self, root: Subproblem, outlook: Outlook | None = None) -> Attack | Rebound | None:
        """An attack on a box, or better slopes for the cheapest intervals where they pay."""
        problem = root.problem
        if problem.splits == "inputs":  # on a large network, the parts try points far more cheaply
            return None if problem.case.network.is_large else self._attack(root, 1, math.inf)
        outlook = outlook or Outlook(root, self.model)
        if problem.relaxation.effort.iterations or outlook.left.mean() > self.slopes_hope:
            return None
        work = (2 + _REBOUND_ITERATIONS) / 2 * outlook.later_share * problem.folded.neurons * outlook.one_pass
        is_due = self._pays(root, outlook, self.slopes_prior * outlook.later_share, work, self.slopes_price)
        return Rebound(1, _REBOUND_ITERATIONS) if is_due else None

    def _opening(self, root: Subproblem) -> Attack | Rebound | None:
        """The moves that serve all goals at once. An attack comes first where the next thing would cost far more."""
        if root.problem.splits == "inputs":
            return self.first_move(root)
        if "propagate" not in self.without and is_forcing.call(root.node, workspace()):
            return None
        outlook = Outlook(root, self.model)
        if move := self.first_move(root, outlook) or self._attack(root, 1, outlook.trees().sum() / self.attack_price):
            return move
        if not (rebound := self.rebound(root, outlook)):
            return None
        most_work = outlook.next_rebound(self.rebound_repeat)[2] / self.attack_before_rebound
        return self._attack(root, 2, most_work) or self._attack(root, 1, most_work) or rebound

    def rebound(self, root: Subproblem, outlook: Outlook, by_trial_alone: bool = False) -> Rebound | None:
        """The next one with branching, if it pays."""
        leaves, gain, work = outlook.next_rebound(self.rebound_repeat)
        may_pay = leaves <= LAST_REBOUND and gain > _LEAST_REBOUND_GAIN
        is_due = may_pay and self._pays(root, outlook, gain, work, self.rebound_price, by_trial_alone)
        return Rebound(leaves, _REBOUND_ITERATIONS) if is_due else None

    def _attack(self, root: Subproblem, level: int, most_work: float) -> Attack | None:
        is_due = level > root.node.history.size[ATTACK] and most_work > attack_work(root.problem.case.network, level)
        return Attack(level) if is_due and root.problem.rules.attacks and "attack" not in self.without else None

    def _pays(
        self, root: Subproblem, outlook: Outlook, gain: float, work: float, price: float, by_trial_alone: bool = False
    ) -> bool:
        """Whether a rebound does."""
        if "rebound" in self.without or not gain:
            return False
        price *= work + self.rebound_overhead * root.problem.question.layers
        if not by_trial_alone and outlook.saving(gain) > price:
            return True
        # The move will not be legal again, and on a deep network the lack of it can cost many times its price.
        if not (outlook.is_deep and outlook.saving(gain, MOST_STRETCH) > price):
            return False
        return outlook.outlasts(replace(self, without=f"{self.without}+rebound+attack"), self.rebound_trial * price)


class _Settings(Struct):
    model: Annotated[Model, Like(Schedule().model)]
    may_propagate: bool
    may_optimise: bool
    least_left: float
    lookahead: float
    shortlist: float
    cut_share: float
    cut_iterations: int
    tighten_iterations: int


@lru_cache(256)
def _plan_of(schedule: Schedule) -> Plan:
    settings = _Settings(
        model=schedule.model,
        may_propagate="propagate" not in schedule.without,
        may_optimise="optimise" not in schedule.without,
        cut_iterations=min(math.ceil(schedule.cut_iterations), MOST_ITERATIONS),
        tighten_iterations=min(round(schedule.tighten_iterations), MOST_ITERATIONS),
        **{name: getattr(schedule, name) for name in ("least_left", "lookahead", "shortlist", "cut_share")},
    )
    return plan_for(_decide, settings)


@linked
def _narrow(settings: _Settings, node: Node, forecast: Forecast, request: Request, space: Workspace) -> bool:
    """Ask for the move that saves most for its price, if any saves more than that."""
    weigh(node, settings.model, forecast, space)
    best = max(1.0, forecast.optimise_value, forecast.tighten_value)
    if forecast.cut_value > best and node.question.has_rectifiers:
        count = min(math.ceil(settings.cut_share * node.question.frame.folded.neurons), MOST_CUTS)
        return ask(request, CUT, count, settings.cut_iterations)
    if best == 1:
        return False
    if best == forecast.optimise_value:
        return ask(request, OPTIMISE, 0, _FURTHER_ITERATIONS)
    return ask_tightening(node, forecast, forecast.tighten_count, settings.tighten_iterations, request, space)


@linked
def _decide(address: int, node: Node, request: Request, space: Workspace) -> int:
    settings, forecast, rule = struct_at(_Settings, address), on_stack(Forecast), on_stack(Rule)
    if special_move(node, request, settings.may_propagate, space):
        return 1
    if not node.question.is_box:
        if settings.may_optimise and is_lost(node, node.history.splits_since_long_run):
            return int(ask(request, OPTIMISE, 0, LONG_RUN))
        foresee(node, forecast, space)
        may_narrow = forecast.left > settings.least_left and node.idle < MOST_NARROWINGS
        if may_narrow and _narrow(settings, node, forecast, request, space):
            return 1
    rule.way, rule.score = BY_ESTIMATES, MAXIMUM
    rule.by_intercept = round(min(settings.lookahead * forecast.left, settings.shortlist, node.frame.folded.neurons))
    choice = best_split(node, rule, space) if rule.by_intercept > 1 else plain_choice(node, space)
    return int(ask_choice(node, request, choice))
