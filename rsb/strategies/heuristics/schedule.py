"""The best hand-made strategy. It weighs what each move lately gained on this path against what that move costs.

The move with the largest value by `forecasts` is made, if it saves more than its price; otherwise the subproblem is
split. `benchmarks/tune_schedule.py` chose the defaults on training instances.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

from rsb.bounds.kernel import MAXIMUM
from rsb.compiled import Like, Struct, Workspace, linked, on_stack, struct_at, workspace
from rsb.search import (
    MOST_CUTS,
    MOST_ITERATIONS,
    Attack,
    Attempt,
    Move,
    Rebound,
    Subproblem,
    move_by,
    plain_split,
    plan_for,
)
from rsb.search.engine import (
    ATTACK,
    ATTEMPT,
    CUT,
    LONG_RUN,
    OPTIMISE,
    Node,
    Plan,
    Request,
    ask,
    ask_choice,
    plain_choice,
)
from rsb.support import InputError

from .forecasts import Forecast, Model, ask_tightening, compiled_pass_work, foresee, weigh
from .opening import LAST_REBOUND, Outlook, attack_work
from .special import is_forcing, is_lost, special_move
from .splits import BY_ESTIMATES, Rule, best_split

MOST_NARROWINGS = 48  # in a row; short of the loop's limit, so that the schedule chooses its own split
_LEAST_REBOUND_GAIN = 0.1
_FURTHER_ITERATIONS = 20
_LEAST_ATTEMPT = 1e7  # of work; Python takes as long to start one
_MIDDLING_PASS, _MOST_FOR_A_SPLIT = 3e4, 32
_PATIENCE = 3.0  # times a rebound's price; it is not tuned, as it matters for searches beyond the cap of the tuning
_OF_THE_OPENING = "slopes", "rebound", "attack", "deep", "shallow"
_OPTIONAL = ("tighten", "cut", "optimise", "rebound", "propagate", "attack", "attempt")


@dataclass(frozen=True)
class Schedule:
    """The hand-made strategy. It makes every kind of move.

    `without` leaves kinds out, as in `cut+tighten`; they are tighten, cut, optimise, rebound, propagate, attack and
    attempt. The other settings are positive numbers that are tuned together, and a later release may replace them.

    A `price` is how many times its work a move has to save, and a `prior` the gain expected of a move that the path
    has not tried. A `repeat` is the share of its last gain that is expected if it is made again at once, a `recovery`
    how fast its first gain returns with each split, and a `floor` what each split adds to that.
    """

    without: str = ""
    growth: float = 0.743
    least_left: float = 1.2  # with fewer splits left, nothing but a split is considered
    lookahead: float = 1.41  # candidates that FSB looks at, for each split that is left
    shortlist: float = 10.7  # and at most
    split_iterations: float = 5.93  # on a network of middling size
    split_thrift: float = 0.243  # the power of the work of a pass by which they fall
    curve_iterations: float = 1.04  # times as many where there are curves

    tighten_price: float = 0.327
    tighten_prior: float = 0.238
    tighten_repeat: float = 0.833
    tighten_recovery: float = 0.315
    tighten_floor: float = 0.0114
    tighten_spread: float = 0.236  # the gain that all neurons give alike, against that by their intercepts
    tighten_scaling: float = 1.35  # how far a gain is scaled up from the neurons that gave it to all
    tighten_tilt: float = 1.03  # how far the last layer is preferred to the first
    tighten_iterations: float = 2.32

    cut_price: float = 0.0709
    cut_prior: float = 0.357
    cut_repeat: float = 0.0908
    cut_recovery: float = 0.808
    cut_floor: float = 0.0108
    cut_drag: float = 0.118  # doublings that are lost because cuts make every later move dearer
    cut_share: float = 2.06  # new cuts for each neuron
    cut_iterations: float = 19.2
    cut_overhead: float = 1.25e6  # the work that a first cut is expected to take besides its passes
    split_overhead: float = 2.95e4

    optimise_price: float = 6.73
    optimise_gain: float = 0.00719

    slopes_price: float = 4.79  # a rebound with one leaf, which only optimises the slopes
    slopes_iterations: float = 4.0
    slopes_prior: float = 0.0637
    slopes_hope: float = 1.8  # splits left for each goal, beyond which slopes alone do not help

    rebound_overhead: float = 1.26e7  # for each layer, what folding it anew takes in work and in Python
    rebound_price: float = 0.799
    rebound_iterations: float = 4.0
    rebound_prior: float = 0.801
    rebound_repeat: float = 0.514
    rebound_growth: float = 0.643  # in place of `growth`, as the other moves will shorten the search too
    rebound_trial: float = 1.86  # of its price, that an attempt may take where the rebound seems not to pay
    rebound_doubt: float = 0.0638  # and where it does
    rebound_trust: float = 48.3  # times its price, under which a failed attempt's progress must put the whole search
    rebound_retrial: float = 1.2  # of its price, that a second attempt may then take
    deep_stretch: float = 2.77  # of the splits that are left; a rebound might pay if that would justify it
    shallow_stretch: float = 0.142

    attack_price: float = 9410.0  # times an attack's work that the tree ahead must be, for the attack to come first
    attack_before_rebound: float = 8.81  # the same for the work of a rebound, and a stronger attack
    attack_trial: float = 44.0  # of an attack's work, that an attempt may take where inputs are split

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
    def search_settings(self) -> dict[str, float | str]:
        """Those that bear on the moves after the opening."""
        return {name: value for name, value in vars(self).items() if not name.startswith(_OF_THE_OPENING)}

    @property
    def plan(self) -> Plan:
        return _plan_of(self)

    def first_move(self, root: Subproblem, outlook: Outlook | None = None) -> Move | None:
        """An attack on a box, or better slopes for the cheapest intervals where they pay."""
        problem = root.problem
        if problem.splits == "inputs":  # on a large network, the parts try points far more cheaply
            attack = None if problem.case.network.is_large else self._attack(root, 1, math.inf)
            return attack and (self._attempt(root, self.attack_trial * attack_work(problem.case.network, 1)) or attack)
        outlook = outlook or Outlook(root, self.model)
        if problem.relaxation.effort.iterations or outlook.left.mean() > self.slopes_hope:
            return None
        gain, work = self.slopes_prior * outlook.later_share, outlook.rebound_work(1, self.slopes_iterations)
        return self._rebound(root, outlook, 1, gain, work, self.slopes_price)

    def _opening(self, root: Subproblem) -> Move | None:
        """The moves that serve all goals at once. An attack comes first where the next thing would cost far more."""
        if root.problem.splits == "inputs":
            return self.first_move(root)
        if "propagate" not in self.without and is_forcing.call(root.node, workspace()):
            return None
        outlook = Outlook(root, self.model)
        if move := self.first_move(root, outlook) or self._attack(root, 1, outlook.trees().sum() / self.attack_price):
            return move
        leaves, gain, work = outlook.next_rebound(self.rebound_repeat)
        if not (leaves <= LAST_REBOUND and gain > _LEAST_REBOUND_GAIN):
            return None
        if type(move := self._rebound(root, outlook, leaves, gain, work, self.rebound_price)) is not Rebound:
            return move
        most_work = work / self.attack_before_rebound
        return self._attack(root, 2, most_work) or self._attack(root, 1, most_work) or move

    def _attack(self, root: Subproblem, level: int, most_work: float) -> Attack | None:
        is_due = level > root.node.history.size[ATTACK] and most_work > attack_work(root.problem.case.network, level)
        return Attack(level) if is_due and root.problem.rules.attacks and "attack" not in self.without else None

    def _attempt(self, root: Subproblem, work: float) -> Attempt | None:
        is_due = int(work) > max(root.node.history.size[ATTEMPT], _LEAST_ATTEMPT) and "attempt" not in self.without
        return Attempt(int(min(work, 1e18)), self) if is_due else None

    def _rebound(
        self, root: Subproblem, outlook: Outlook, leaves: int, gain: float, work: float, price: float
    ) -> Rebound | Attempt | None:
        """It will not be legal again, and on a deep network the lack of it can cost many times its price."""
        if "rebound" in self.without or not gain:
            return None
        price *= work + self.rebound_overhead * root.problem.question.layers
        if outlook.saving(gain) > price:
            share = self.rebound_doubt
        elif outlook.saving(gain, self.deep_stretch if outlook.is_deep else self.shallow_stretch) > price:
            share = self.rebound_trial
        elif outlook.is_deep and leaves > 1 and "attempt" not in self.without:
            share = _PATIENCE
        else:
            return None
        attempt, history = self._attempt(root, share * price), root.node.history
        if not attempt and 0 < history.size[ATTEMPT] * root.goals < self.rebound_trust * price * history.attempt_closed:
            attempt = self._attempt(root, self.rebound_retrial * price)
        iterations = self.rebound_iterations if leaves > 1 else self.slopes_iterations
        return attempt or Rebound(leaves, min(math.ceil(iterations), MOST_ITERATIONS))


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
    split_iterations: float
    split_thrift: float
    curve_iterations: float


@lru_cache(256)
def _plan_of(schedule: Schedule) -> Plan:
    same = "least_left", "lookahead", "shortlist", "cut_share", "split_iterations", "split_thrift", "curve_iterations"
    settings = _Settings(
        model=schedule.model,
        may_propagate="propagate" not in schedule.without,
        may_optimise="optimise" not in schedule.without,
        cut_iterations=min(math.ceil(schedule.cut_iterations), MOST_ITERATIONS),
        tighten_iterations=min(round(schedule.tighten_iterations), MOST_ITERATIONS),
        **{name: getattr(schedule, name) for name in same},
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
    ask_choice(node, request, choice)
    size = (compiled_pass_work(node.question.frame.folded) + 1) / _MIDDLING_PASS
    iterations = settings.split_iterations * size**-settings.split_thrift
    iterations *= settings.curve_iterations if node.question.has_curves else 1
    request.iterations = round(min(max(iterations, 1), _MOST_FOR_A_SPLIT))
    return 1
