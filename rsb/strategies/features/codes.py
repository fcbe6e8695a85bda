"""Each move on offer is one int32 code. That of a split with the usual iterations is its candidate's choice."""

import math
from dataclasses import replace
from typing import Annotated

import numpy as np

from rsb.compiled import (
    STREAM,
    WORK,
    Struct,
    Within,
    Workspace,
    borrow,
    charge,
    inlined,
    kernel,
    linked,
    on_stack,
    workspace,
)
from rsb.search import Attempt, Move, Strategy, Subproblem, engine, requested
from rsb.search.engine import Node, Request, ask, ask_choice, plain_choice
from rsb.strategies.heuristics import (
    Forecast,
    Schedule,
    ask_tightening,
    compiled_pass_work,
    foresee,
    is_lost,
    special_move,
    weigh,
)

from .chooser import rank_by_chooser
from .menu import CompiledMenu, Menu
from .move_names import GATE_INPUTS
from .parts import within

TIGHTEN, CUT, OPTIMISE, REBOUND, ATTACK, SPECIAL, PROPAGATE, ATTEMPT, OTHER_SPLIT = range(1, 10)
MOST_COUNT = (1 << 19) - 1
SIZES_IN_A_DOUBLING = 16  # the count of an attempt is a logarithm of its work
_KINDS = (
    engine.SPLIT, engine.TIGHTEN, engine.CUT, engine.OPTIMISE, engine.REBOUND, engine.ATTACK, engine.NO_MOVE,
    engine.PROPAGATE, engine.ATTEMPT,
)  # fmt: skip
_KIND_SHIFT, _COUNT_SHIFT = 27, 8
_GATE_INPUTS = len(GATE_INPUTS)
_SCHEDULE = Schedule()


class Look(Struct):
    """The first look at a subproblem often leaves a policy only one move, so that it need not be asked."""

    is_special: bool
    is_plain: bool  # the plain split is the only move on offer
    forecast: Annotated[Forecast, Within]


def code_of(kind: int, count: int, iterations: int) -> int:
    return kind << _KIND_SHIFT | count << _COUNT_SHIFT | iterations


compiled_code_of = inlined(code_of)


@linked
def write_gate_inputs(node: Node, left: float, inputs: np.ndarray) -> None:
    history, question = node.history, node.question
    inputs[0], inputs[1], inputs[2] = 1, question.is_box, math.log(within(left, 1e-3, 1e3))
    inputs[3], inputs[4] = math.log(max(history.work[engine.SPLIT], 1.0)), history.last == engine.SPLIT
    inputs[5], inputs[6] = within(history.gain[engine.SPLIT], -4.0, 4.0), is_lost(node, history.splits)
    inputs[7] = math.log(compiled_pass_work(node.frame.folded) + 1.0)
    inputs[8], inputs[9] = within(history.first_gain[engine.SPLIT], -4.0, 4.0), question.has_curves


@linked
def take_a_look(node: Node, menu: CompiledMenu, look: Look, request: Request, space: Workspace) -> None:
    """A special move is left in the request, and needs no forecast."""
    look.is_special, look.is_plain = special_move(node, request, True, space), False
    if look.is_special:
        return
    inputs = borrow(space, _GATE_INPUTS, np.float64)
    if not node.question.is_box:
        foresee(node, look.forecast, space)
    write_gate_inputs(node, 1.0 if node.question.is_box else look.forecast.left, inputs)
    gate, worth = menu.gate, 0.0
    for unit in range(len(gate)):
        summed = 0.0
        for k in range(_GATE_INPUTS):
            summed += gate[unit, k] * inputs[k]
        worth += gate[unit, _GATE_INPUTS] * max(summed, 0.0)
    charge(space.meter, STREAM, gate.size)
    look.is_plain = not worth > 0


@linked
def ask_for(node: Node, menu: CompiledMenu, code: int, forecast: Forecast, request: Request, space: Workspace) -> bool:
    kind, count, iterations = code >> _KIND_SHIFT, code >> _COUNT_SHIFT & MOST_COUNT, code & (1 << _COUNT_SHIFT) - 1
    if kind == TIGHTEN:
        if len(menu.chooser) and count < forecast.candidates:
            rank_by_chooser(node, menu.chooser, forecast.order, space)
        return ask_tightening(node, forecast, count, iterations, request, space)
    if kind in (0, OTHER_SPLIT):
        ask_choice(node, request, count if kind else code)
        return ask(request, engine.SPLIT, 0, iterations if kind else engine.ITERATIONS)
    size = int(2 ** (count / SIZES_IN_A_DOUBLING)) if kind == ATTEMPT else count
    return kind == SPECIAL or ask(request, _KINDS[kind], size, iterations)


@kernel
def decode(node: Node, menu: CompiledMenu, code: int, request: Request, space: Workspace) -> None:
    look, before = on_stack(Look), space.meter[WORK]
    if code >> _KIND_SHIFT in (TIGHTEN, SPECIAL):
        take_a_look(node, menu, look, request, space)
    if code >> _KIND_SHIFT == TIGHTEN:
        weigh(node, menu.forecasts, look.forecast, space)
    space.meter[WORK] = before  # the offer of the code has paid for this, and the loop does it only once
    ask_for(node, menu, code, look.forecast, request, space)


def move_of(subproblem: Subproblem, code: int, menu: Menu, strategy: Strategy | None = None) -> Move:
    if not code >> _KIND_SHIFT:
        return subproblem.problem.move_of(code)
    decode.call(subproblem.node, menu.compiled, code, request := Request(), workspace())
    return made_by(requested(subproblem.problem.relaxation, request), strategy)


def made_by(move: Move, strategy: Strategy | None) -> Move:
    """An attempt needs a strategy. In an environment that is the schedule, as the agent is asked only once."""
    return replace(move, strategy=strategy or _SCHEDULE) if type(move) is Attempt else move


@kernel
def _only_code(node: Node, menu: CompiledMenu, is_parting: bool, request: Request, space: Workspace) -> int:
    look, before = on_stack(Look), space.meter[WORK]
    take_a_look(node, menu, look, request, space)
    if look.is_special:
        return compiled_code_of(SPECIAL, 0, 0)
    if look.is_plain or is_parting:
        return plain_choice(node, space)
    space.meter[WORK] = before  # the description looks again
    return -1


def only_code(subproblem: Subproblem, menu: Menu) -> int | None:
    """That of the one move on offer, if a first look shows that there is no other."""
    if subproblem.is_opening and not menu.fixed_opening:
        return None
    is_parting = bool(subproblem.others) and not subproblem.is_opening
    code = _only_code.call(subproblem.node, menu.compiled, is_parting, Request(), workspace())
    return None if code < 0 else code


def split_choices(codes: np.ndarray) -> np.ndarray:
    """Those of the shortlist, which comes first."""
    return codes[codes < 1 << _KIND_SHIFT]
