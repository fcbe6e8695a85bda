"""The first look at a subproblem, which often leaves a policy only one move, so that it need not be asked."""

import threading
from typing import NamedTuple

import numpy as np

from rsb.search import Subproblem, trails
from rsb.strategies.heuristics import Forecast, Model, forecast_of, is_lost, special_move

# Stored policies read forecasts of this model, so it stays as it is when the schedule is tuned again.
PRIOR = Model(
    growth=1.38, tighten_price=0.636, tighten_prior=0.153, tighten_repeat=0.585, tighten_recovery=0.274,
    tighten_floor=0.0148, tighten_spread=0.25, tighten_scaling=0.7, tighten_tilt=3.0,
    cut_price=1.04, cut_prior=0.156, cut_repeat=1.38, cut_recovery=0.245, cut_floor=0.00592, cut_drag=0.295,
    optimise_price=2.48, optimise_gain=0.0121,
)  # fmt: skip

_NEARLY_CLOSED = 0.6  # splits left; then the plain split nearly always closes both children
_WORKING_SPLIT = 0.25  # of the gap; a split that gained less shows that the intercepts promise too much
_DEAR_BOX = 8e6  # work; the best choice of an input saves about a tenth, and a decision has its cost

_latest = threading.local()


class FirstLook(NamedTuple):
    is_special: bool
    is_plain: bool  # the plain split is the only move on offer
    forecast: tuple[Forecast, np.ndarray, np.ndarray] | None  # a box has none


def new_look(subproblem: Subproblem) -> FirstLook:
    trail, is_special, forecast = subproblem.trail, special_move(subproblem) is not None, None
    if subproblem.problem.splits == "inputs":
        is_plain = trail[trails.SPLIT + trails.MOVE_WORK] < _DEAR_BOX
    else:
        forecast = forecast_of(subproblem, PRIOR)
        is_plain = forecast[0].left < _NEARLY_CLOSED and not (
            (trail[trails.LAST_RECORD] == trails.SPLIT and trail[trails.SPLIT + trails.GAIN] < _WORKING_SPLIT)
            or is_lost(subproblem)
        )
    _latest.pair = subproblem, (look := FirstLook(is_special, is_plain and not is_special, forecast))
    return look


def first_look(subproblem: Subproblem) -> FirstLook:
    """Within one decision it is made, and charged, only once."""
    latest, look = getattr(_latest, "pair", (None, None))
    return look if look and latest is subproblem else new_look(subproblem)
