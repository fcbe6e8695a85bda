"""The moves that are offered to a policy, each as one int32 code. The code of a split is its candidate's choice."""

import numpy as np

from rsb.compiled import inlined
from rsb.search import Attack, Cut, Move, Optimise, Rebound, Subproblem, Tighten, trails
from rsb.strategies.heuristics import Model, forecast_of, special_move

TIGHTEN, CUT, OPTIMISE, REBOUND, ATTACK, SPECIAL = range(1, 7)
MOST_COUNT = (1 << 20) - 1
_KIND_SHIFT, _COUNT_SHIFT = 28, 8

# Stored policies read forecasts of this model, so it stays as it is when the schedule is tuned again.
PRIOR = Model(
    growth=1.38, tighten_price=0.636, tighten_prior=0.153, tighten_repeat=0.585, tighten_recovery=0.274,
    tighten_floor=0.0148, tighten_spread=0.25, tighten_scaling=0.7, tighten_tilt=3.0,
    cut_price=1.04, cut_prior=0.156, cut_repeat=1.38, cut_recovery=0.245, cut_floor=0.00592, cut_drag=0.295,
    optimise_price=2.48, optimise_gain=0.0121,
)  # fmt: skip


def code_of(kind: int, count: int, iterations: int) -> int:
    return kind << _KIND_SHIFT | count << _COUNT_SHIFT | iterations


compiled_code_of = inlined(code_of)


def move_of(subproblem: Subproblem, code: int) -> Move:
    problem, kind = subproblem.problem, code >> _KIND_SHIFT
    if not kind:
        return problem.move_of(code)
    count, iterations = code >> _COUNT_SHIFT & MOST_COUNT, code & (1 << _COUNT_SHIFT) - 1
    if kind == TIGHTEN:
        return Tighten(problem.ids[forecast_of(subproblem, PRIOR)[1][:count]], iterations)
    if kind == CUT:
        return Cut(count, iterations)
    if kind == OPTIMISE:
        return Optimise(iterations)
    if kind == SPECIAL:
        move = special_move(subproblem)
        assert move
        return move
    return Rebound(count) if kind == REBOUND else Attack(count)


def split_choices(codes: np.ndarray) -> np.ndarray:
    """Those of the splits, which come first."""
    return codes[codes < 1 << _KIND_SHIFT]


def is_opening(subproblem: Subproblem) -> bool:
    """Whether the path has only moves that serve all goals. Only then are such moves offered."""
    return (
        subproblem.trail[trails.LAST_RECORD] in (trails.NO_MOVE, trails.REBOUND, trails.ATTACK) and not subproblem.depth
    )
