"""The `Code` of all linked operators. Each member takes the kind first, and passes the work on as a request."""

import math

from rsb.compiled import EXACT_CURVE, Lanes, charge, inlined, load, narrowed, routine, stack_memory, store, where, widen

from . import requests as r
from .constants import price_of
from .contract import Code, State
from .tangents import move_tangent, tangent_gradient

_ask = r.SERVICE.call


@routine
def _answer(request: int, kind: int, first: Lanes, second: Lanes) -> Lanes:
    memory = stack_memory()
    store(memory, r.FIRST, widen(first))
    store(memory, r.SECOND, widen(second))
    _ask(request, kind, 1, memory)
    answer = narrowed(load(memory, r.FIRST))
    return where((first != 0) | (abs(answer) < math.inf), answer, 0)  # padding lies at zero, where f may have a pole


@routine
def _lines(request: int, kind: int, state: State, j: int) -> None:
    charge(state.meter, EXACT_CURVE, 1 + price_of(kind) * (4 if request == r.ENCLOSE else 1) // 4)
    memory = stack_memory()
    fields = (
        state.lower, state.upper, state.tangent, state.low_knee, state.high_knee,
        state.low_slope, state.low_shift, state.high_slope, state.high_shift,
    )  # fmt: skip
    for field in range(len(fields)):
        store(memory, field * r.SECOND, widen(load(fields[field], j)))
    _ask(request, kind, 1, memory)
    for field in range(2, len(fields)):
        store(fields[field], j, narrowed(load(memory, field * r.SECOND)))


@inlined
def _turn_lines(kind: int, state: State, j: int, step: float, direction: Lanes) -> None:
    move_tangent(state, j, step, direction)
    _lines(r.PLACE, kind, state, j)


@routine
def _least_term(kind: int, a: Lanes, multiplier: Lanes, lower: Lanes, upper: Lanes) -> Lanes:
    memory = stack_memory()
    store(memory, r.FIRST, a)
    store(memory, r.SECOND, multiplier)
    store(memory, r.THIRD, lower)
    store(memory, r.FOURTH, upper)
    _ask(r.LEAST, kind, 1, memory)
    return load(memory, r.FIRST)


@routine
def _one_answer(request: int, kind: int, first: float, second: float) -> float:
    memory = stack_memory()
    memory[r.FIRST], memory[r.SECOND] = first, second
    _ask(request, kind, 1, memory)
    return memory[r.FIRST] if first != 0 or math.isfinite(memory[r.FIRST]) else 0.0


CODE = Code(
    value=inlined(lambda kind, z: _answer(r.VALUE, kind, z, z)),
    derivative=inlined(lambda kind, z, value: _answer(r.DERIVATIVE, kind, z, z)),
    blurred_derivative=inlined(lambda kind, z, reach: _answer(r.BLURRED, kind, z, reach)),
    split_point=inlined(lambda kind, lower, upper: _answer(r.SPLIT_POINT, kind, lower, upper)),
    enclose=inlined(lambda kind, state, j: _lines(r.ENCLOSE, kind, state, j)),
    place_lines=inlined(lambda kind, state, j: _lines(r.PLACE, kind, state, j)),
    line_gradient=inlined(lambda kind, state, j, coefficient, z: tangent_gradient(state, j, coefficient, z)),
    turn_lines=_turn_lines,
    least_term=_least_term,
    exact_value=inlined(lambda kind, z: _one_answer(r.ONE_VALUE, kind, z, z)),
    gap=inlined(lambda kind, lower, upper: _one_answer(r.ONE_GAP, kind, lower, upper)),
)
