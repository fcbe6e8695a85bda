"""The moves that are offered to a policy, each as one int32 code. The code of a split is its candidate's choice."""

import numpy as np

from rsb.compiled import inlined
from rsb.search import Attack, Cut, Move, Optimise, Rebound, Subproblem, Tighten
from rsb.strategies.heuristics import special_move

from .first_look import first_look, new_look

TIGHTEN, CUT, OPTIMISE, REBOUND, ATTACK, SPECIAL = range(1, 7)
MOST_COUNT = (1 << 20) - 1
_KIND_SHIFT, _COUNT_SHIFT = 28, 8


def code_of(kind: int, count: int, iterations: int) -> int:
    return kind << _KIND_SHIFT | count << _COUNT_SHIFT | iterations


compiled_code_of = inlined(code_of)


def move_of(subproblem: Subproblem, code: int) -> Move:
    problem, kind = subproblem.problem, code >> _KIND_SHIFT
    if not kind:
        return problem.move_of(code)
    count, iterations = code >> _COUNT_SHIFT & MOST_COUNT, code & (1 << _COUNT_SHIFT) - 1
    if kind == TIGHTEN:
        forecast = first_look(subproblem).forecast
        assert forecast
        return Tighten(problem.ids[forecast[1][:count]], iterations)
    if kind == CUT:
        return Cut(count, iterations)
    if kind == OPTIMISE:
        return Optimise(iterations)
    if kind == SPECIAL:
        move = special_move(subproblem)
        assert move
        return move
    return Rebound(count) if kind == REBOUND else Attack(count)


def only_code(subproblem: Subproblem) -> int | None:
    """That of the one move on offer, if a first look shows that there is no other."""
    if (look := new_look(subproblem)).is_special:
        return code_of(SPECIAL, 0, 0)
    is_plain = look.is_plain or (subproblem.others and not subproblem.is_opening)
    return subproblem.problem.plain_choice(subproblem) if is_plain else None


def split_choices(codes: np.ndarray) -> np.ndarray:
    """Those of the splits, which come first."""
    return codes[codes < 1 << _KIND_SHIFT]
