"""Recognition of a function that a file spells out in several nodes, so that it costs the neurons of one node.

Every node is executed as it stands. Beside that, its result is kept as a formula in each of a few earlier tensors. If
identities rid one formula of its products, the result is built again from it, and the first neurons go unread.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..rounding import Approximation, Drift
from .builder import Builder
from .formulas import ONE, Atom, Formula, Span, X, call, constant, is_a_variance, is_above_zero, mean, reciprocal, relu
from .identities import rewritten
from .ledger import Ledger
from .node import Node, Operator, Typed
from .normalising import normalised
from .recording import exactly, is_recording, is_rounding, record, recorder
from .roundings import through
from .softmax import head_of, ranked_softmax
from .tensor import Computed, Value, as_computed, as_weights

_MOST_SOURCES = 10
_MOST_TERMS, _MOST_CHARACTERS = 8, 1200  # in a formula
_POWERS = {2: "square", 3: "cube"}
_BUILT_FROM_SUMS = frozenset(
    {"elu", "gelu", "gelu_tanh", "gelu_tanh32", "hardswish", "mish", "normalised", "relu", "rsqrt", "sigmoid", "silu"}
    | {"softmax", "softplus"}
)
_OF_ONE_ELEMENT = frozenset({"elu", "gelu", "gelu_tanh", "gelu_tanh32", "hardswish", "mish", "relu", "silu"})

Meaning = Callable[..., Formula | None]  # from the formulas of the operands to that of the result


def _power(exponent: float, base: Formula) -> Formula | None:
    if exponent in (1, 2, 3):
        return math.prod([base] * int(exponent), start=ONE)
    if abs(exponent) == 0.5:
        return call("sqrt" if exponent > 0 else "rsqrt", base)
    return reciprocal(base) if exponent == -1 else None


def _clip(low: float, high: float, z: Formula) -> Formula | None:
    if not low < high:
        return None
    return (z if low == -math.inf else relu(z - low) + low) - (0 if high == math.inf else relu(z - high))


def _reduction(node: Node, result: Computed) -> Meaning | None:
    shape = node.input(0).shape
    if len(shape) != result.ndim:
        return None
    span = Span(tuple(np.flatnonzero(np.not_equal(shape, result.shape)).tolist()), math.prod(shape) // result.size)
    if node.operator == "ReduceMax":
        return lambda z: call("max", z, span)
    return lambda z: mean(z, span) * (span.size if node.operator == "ReduceSum" else 1)


_OF_ALL_INPUTS: dict[str, Meaning] = {
    **{name: partial(call, name.lower()) for name in ("Erf", "Exp", "Log", "Sigmoid", "Softplus", "Sqrt")},
    "Add": lambda a, b: a + b,
    "Div": lambda a, b: a / b.share_of(ONE) if list(b.terms) == [()] else a * reciprocal(b),
    "Greater": lambda a, b: is_above_zero(a - b, True),
    "GreaterOrEqual": lambda a, b: is_above_zero(a - b, False),
    "Less": lambda a, b: is_above_zero(b - a, True),
    "LessOrEqual": lambda a, b: is_above_zero(b - a, False),
    "Max": lambda a, *others: others[0] + relu(a - others[0]) if len(others) == 1 else None,
    "Min": lambda a, *others: a - relu(a - others[0]) if len(others) == 1 else None,
    "Mul": lambda a, b: a * b,
    "Neg": lambda z: -z,
    "Not": lambda z: ONE - z,
    "Reciprocal": reciprocal,
    "Relu": relu,
    "Sub": lambda a, b: a - b,
    "Tanh": lambda z: call("sigmoid", z * 2) * 2 - 1,
    "Where": lambda mask, a, b: mask * (a - b) + b,
}
_REDUCTIONS = ("GlobalAveragePool", "ReduceMax", "ReduceMean", "ReduceSum")
_OF_THE_FIRST_INPUT = ("Clip", "Elu", "HardSigmoid", "Pow", *_REDUCTIONS)


def _meaning_in_first_input(node: Node, result: Computed) -> Meaning | None:
    match node.operator:
        case "Clip":
            return partial(_clip, node.number("min", 1, -math.inf), node.number("max", 2, math.inf))
        case "Elu":
            return lambda z: (call("elu", z) - relu(z)) * node.attribute("alpha", 1.0) + relu(z)
        case "HardSigmoid":
            alpha, beta = node.attribute("alpha", float(np.float32(0.2))), node.attribute("beta", 0.5)
            return lambda z: _clip(0, 1, z * alpha + beta)
        case "Pow":
            exponent = node.input(1)
            return None if isinstance(exponent, Computed) or exponent.size > 1 else partial(_power, exponent.item())
    return _reduction(node, result)


def recognising(operators: dict[str, Operator]) -> dict[str, Operator]:
    """The operators that formulas can express, made to keep them."""
    return {name: partial(_recognise, operators[name]) for name in (*_OF_ALL_INPUTS, *_OF_THE_FIRST_INPUT)}


def _recognise(operator: Operator, node: Node) -> Value | Typed:
    if node.operator == "Div" and node.opset >= 7 and isinstance(divisor := node.input(1), Computed):
        # The reciprocal may be recognised even if the dividend has nothing in common with it.
        inverse = _traced(node, reciprocal, [divisor], node.builder.activate(divisor, "reciprocal"))
        dividend = node.input(0)
        return _traced(node, Formula.__mul__, [dividend, inverse], node.builder.product(as_computed(dividend), inverse))
    result = operator(node)
    assert not isinstance(result, list)
    value = result.value if isinstance(result, Typed) else result
    if not (isinstance(value, Computed) and value.size) or node.opset < 7:  # older opsets broadcast in their own way
        return result
    if node.operator in _OF_ALL_INPUTS:
        value = _traced(node, _OF_ALL_INPUTS[node.operator], node.inputs(), value)
    elif meaning := _meaning_in_first_input(node, value):
        value = _traced(node, meaning, [node.input(0)], value)
    return result._replace(value=value) if isinstance(result, Typed) else value


def _traced(node: Node, meaning: Meaning, operands: list[Value], result: Computed) -> Computed:
    """The result, or a cheaper one with the same values. Its formulas are noted."""
    builder, rebuilt = node.builder, None
    known = [_formulas(operand, builder) for operand in operands if isinstance(operand, Computed)]
    arrays = [operand for operand in operands if not isinstance(operand, Computed)]
    if not (known and result.size) or result in builder.formulas or not all(np.isfinite(one).all() for one in arrays):
        return result
    constants = {id(array): constant(array) for array in arrays}
    formulas = {}
    for source in [source for source in known[0] if all(source in others for others in known)]:
        if node.operator in _REDUCTIONS and source.shape != operands[0].shape:
            continue
        formula = meaning(
            *(builder.formulas[one][source] if isinstance(one, Computed) else constants[id(one)] for one in operands)
        )
        if formula is None or len(formula.terms) > _MOST_TERMS or len(formula.text) > _MOST_CHARACTERS:
            continue
        simpler = rewritten(formula)
        if simpler is not formula and _is_cheap(simpler):
            formula = simpler
            if not rebuilt and (not is_recording() or _is_cheap(simpler, _OF_ONE_ELEMENT)):
                rebuilt = _as_run(partial(_built, simpler, source, builder, node.ledger), source, result)
        elif node.operator == "Mul" and len(known) == 2 and not rebuilt and (power := _power_in(formula)):
            rebuilt = _as_run(partial(_built_power, *power, source, builder), source, result)
        elif node.operator == "ReduceMean" and is_rounding() and is_a_variance(formula):
            result = _as_fused_variance(result, source, builder)
        formulas[source] = formula
    result = rebuilt.broadcast_to(result.shape) if rebuilt else result
    builder.formulas[result] = dict(list(formulas.items())[1 - _MOST_SOURCES :]) | {replace(result): X}
    return result


def _formulas(tensor: Computed, builder: Builder) -> dict[Computed, Formula]:
    """By source, the earliest first. A source is a copy, so that it keeps no formulas of its own alive."""
    return builder.formulas.setdefault(tensor, {replace(tensor): X})


def _is_cheap(formula: Formula, functions: frozenset[str] = _BUILT_FROM_SUMS) -> bool:
    """Whether it is a weighted sum of x and of such functions of multiples of x."""
    for term in formula.terms:
        match [atom for atom in term if atom.function != "array"]:
            case [] | [Atom(function="x")]:
                continue
            case [atom] if atom.function in functions and _is_cheap(atom.argument, frozenset()):
                continue
        return False
    return True


def _as_run(build: Callable[[], Computed], source: Computed, spelt: Computed) -> Computed | None:
    """A run may compute the function as it is spelt, or fuse it. None if the first cannot be held against it."""
    if (tape := recorder().tape) is None:
        return build()
    if (drift := Drift.of(tape, source.recorded(), spelt.recorded())) is None:
        return None
    rebuilt = build().broadcast_to(spelt.shape)
    return replace(rebuilt, slots=record(drift, spelt.size, rebuilt.recorded(), source.recorded(), rounds=True))


def _as_fused_variance(spelt: Computed, source: Computed, builder: Builder) -> Computed:
    """A runtime that fuses a layer norm may take its variance as E[x²] - E[x]², however the file spells it."""
    axes = np.flatnonzero(np.not_equal(source.shape, spelt.shape)).tolist()
    groups = np.moveaxis(source.positions(), axes, range(-len(axes), 0)).reshape(*spelt.shape, -1)
    with exactly():
        means = source.weighted_sums(groups, 1 / groups.shape[-1], builder.deadline)
    rate = 3 * (inner := recorder().precision.inner).unit * (groups.shape[-1] + 8)
    return through(Approximation(inner, rate, per_argument=rate, exponent=2), spelt, means)


def _power_in(formula: Formula) -> tuple[str, float] | None:
    match list(formula.terms.items()):
        case [(term, coefficient)] if len(term) in _POWERS and all(atom.function == "x" for atom in term):
            return _POWERS[len(term)], float(coefficient)
    return None


def _built_power(function: str, coefficient: float, source: Computed, builder: Builder) -> Computed:
    return builder.activate(source, function) * coefficient


def _built(formula: Formula, source: Computed, builder: Builder, ledger: Ledger) -> Computed:
    def value_of(atom: Atom) -> Computed:
        if atom.function == "x":
            return source
        argument = _built(atom.argument, source, builder, ledger)
        if not atom.details:
            return builder.activate(argument, atom.function)
        span = atom.details[0]
        groups = np.moveaxis(argument.positions(), span.axes, range(-len(span.axes), 0)).reshape(-1, span.size)
        if atom.function == "normalised":
            return normalised(argument, groups, float(atom.details[1]), atom.details[2], builder)
        shares = ranked_softmax(argument.take(groups), 1, builder, ledger, head_of())
        return shares.take(np.argsort(groups, axis=None).reshape(argument.shape))

    values = {atom: value_of(atom) for atom in formula.atoms() if atom.function != "array"}
    total = as_computed(np.zeros(source.shape))
    for term, coefficient in formula.terms.items():
        arrays = (atom.details[0] for atom in term if atom not in values)
        weights = as_weights(math.prod(arrays, start=float(coefficient)))
        total += next((values[atom] * weights for atom in term if atom in values), weights)
    return total
