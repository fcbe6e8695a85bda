"""The moves that are offered to a policy, each as one int32 code. The code of a split is its candidate's choice.

A menu is the model by which the moves are sized and forecast. A policy's file holds the one that it was trained on.
"""

from typing import Annotated

import numpy as np

from rsb.compiled import WORK, Struct, Within, Workspace, inlined, kernel, linked, on_stack, workspace
from rsb.search import Move, Moves, Subproblem, engine, requested
from rsb.search.engine import Node, Request, ask, ask_choice, plain_choice
from rsb.strategies.heuristics import Forecast, Model, Schedule, ask_tightening, foresee, is_lost, special_move, weigh

MENU = Schedule().model
TIGHTEN, CUT, OPTIMISE, REBOUND, ATTACK, SPECIAL = range(1, 7)
MOST_COUNT = (1 << 20) - 1
_KINDS = engine.SPLIT, engine.TIGHTEN, engine.CUT, engine.OPTIMISE, engine.REBOUND, engine.ATTACK
_KIND_SHIFT, _COUNT_SHIFT = 28, 8
_NEARLY_CLOSED = 0.6  # splits left; then the plain split nearly always closes both children
_WORKING_SPLIT = 0.25  # of the gap; a split that gained less shows that the intercepts promise too much
_DEAR_BOX = 8e6  # work; the best choice of an input saves about a tenth, and a decision has its cost


class Look(Struct):
    """The first look at a subproblem often leaves a policy only one move, so that it need not be asked."""

    is_special: bool
    is_plain: bool  # the plain split is the only move on offer
    forecast: Annotated[Forecast, Within]


def before_moves(root: Subproblem) -> Moves:
    """The fixed opening of a policy of moves: what the schedule does first, and no menu offers."""
    if move := Schedule().first_move(root):
        yield move


def code_of(kind: int, count: int, iterations: int) -> int:
    return kind << _KIND_SHIFT | count << _COUNT_SHIFT | iterations


compiled_code_of = inlined(code_of)


@linked
def take_a_look(node: Node, look: Look, request: Request, space: Workspace) -> None:
    """A special move is left in the request."""
    history, look.is_special = node.history, special_move(node, request, True, space)
    if node.question.is_box:
        look.is_plain = history.work[engine.SPLIT] < _DEAR_BOX and not look.is_special
        return
    foresee(node, look.forecast, space)
    has_failed = history.last == engine.SPLIT and history.gain[engine.SPLIT] < _WORKING_SPLIT
    look.is_plain = look.forecast.left < _NEARLY_CLOSED and not (
        look.is_special or has_failed or is_lost(node, history.splits)
    )


@linked
def ask_for(node: Node, code: int, forecast: Forecast, request: Request, space: Workspace) -> bool:
    kind, count, iterations = code >> _KIND_SHIFT, code >> _COUNT_SHIFT & MOST_COUNT, code & (1 << _COUNT_SHIFT) - 1
    if kind == TIGHTEN:
        return ask_tightening(node, forecast, count, iterations, request, space)
    return kind == SPECIAL or (
        ask(request, _KINDS[kind], count, iterations) if kind else ask_choice(node, request, code)
    )


@kernel
def decode(node: Node, menu: Model, code: int, request: Request, space: Workspace) -> None:
    look, before = on_stack(Look), space.meter[WORK]
    if code >> _KIND_SHIFT in (TIGHTEN, SPECIAL):
        take_a_look(node, look, request, space)
    if code >> _KIND_SHIFT == TIGHTEN:
        weigh(node, menu, look.forecast, space)
    space.meter[WORK] = before  # the offer of the code has paid for this, and the loop does it only once
    ask_for(node, code, look.forecast, request, space)


def move_of(subproblem: Subproblem, code: int, menu: Model = MENU) -> Move:
    if not code >> _KIND_SHIFT:
        return subproblem.problem.move_of(code)
    decode.call(subproblem.node, menu, code, request := Request(), workspace())
    return requested(subproblem.problem.relaxation, request)


@kernel
def _only_code(node: Node, is_parting: bool, request: Request, space: Workspace) -> int:
    look, before = on_stack(Look), space.meter[WORK]
    take_a_look(node, look, request, space)
    if look.is_special:
        return compiled_code_of(SPECIAL, 0, 0)
    if look.is_plain or is_parting:
        return plain_choice(node, space)
    space.meter[WORK] = before  # the description looks again
    return -1


def only_code(subproblem: Subproblem) -> int | None:
    """That of the one move on offer, if a first look shows that there is no other."""
    is_parting = bool(subproblem.others) and not subproblem.is_opening
    return None if (code := _only_code.call(subproblem.node, is_parting, Request(), workspace())) < 0 else code


def split_choices(codes: np.ndarray) -> np.ndarray:
    """Those of the splits, which come first."""
    return codes[codes < 1 << _KIND_SHIFT]
