"""The identities that turn the forms in which exporters spell out a function back into that function."""

import math
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from .formulas import ONE, Atom, Formula, X, call, mean, product_of, reciprocal, relu, variance

_MOST_REWRITES = 16
_GELU_CONSTANTS = [math.sqrt(2 / math.pi), 0.044715]
_GELUS_BY_TANH = {"gelu_tanh": _GELU_CONSTANTS, "gelu_tanh32": [float(np.float32(one)) for one in _GELU_CONSTANTS]}


def rewritten(formula: Formula) -> Formula:
    """The same function. It is the same object if no identity applies."""
    for _ in range(_MOST_REWRITES):
        if (change := next(_changes(formula), None)) is None:
            break
        formula += change
    return formula


def _changes(formula: Formula) -> Iterator[Formula]:
    """Multiples of identities, so each is zero, that take a term out of the formula."""
    for atom in formula.atoms():
        for left, right in _suggested_by(atom):
            if len(left.terms) == 1:
                [(factors, scale)] = left.terms.items()
                for term, coefficient in formula.terms.items():
                    if Counter(factors) <= Counter(term):
                        rest = (Counter(term) - Counter(factors)).elements()
                        yield (right - left) * product_of(rest) * (coefficient / scale)


def _suggested_by(atom: Atom) -> Iterator[tuple[Formula, Formula]]:
    """Pairs of equal formulas. The atom only chooses their parameters, so a bad choice is useless but never wrong."""
    u, inner = atom.argument, list(atom.argument.atoms())
    match atom.function:
        case "erf":
            yield u * call("erf", u), call("gelu", u * math.sqrt(2)) * math.sqrt(2) - u
        case "sigmoid":
            yield u * call("sigmoid", u), call("silu", u)
            for name, (scale, cubic) in _GELUS_BY_TANH.items():
                z = X * u.share_of(X) / (2 * scale)
                yield z * call("sigmoid", (z + z * z * z * cubic) * (2 * scale)), call(name, z)
            for z in (one.argument for one in inner if one.function == "softplus"):
                yield z * call("sigmoid", call("softplus", z) * 2), (call("mish", z) + z) / 2
        case "relu" if (shift := u.share_of(ONE)) > 0:
            z = X * 3 / shift
            yield z * relu(z + 3), call("hardswish", z) * 6 + z * relu(z - 3)
        case "exp" if u.share_of(relu(X)):
            z = X * u.share_of(X)
            yield call("exp", z - relu(z)), call("elu", z) - relu(z) + 1
        case "step":  # these hold whichever side zero is on
            step, exp, elu = call("step", X, *atom.details), call("exp", X), call("elu", X)
            yield call("step", u, *atom.details) * X, relu(u) - call("step", u, *atom.details) * (u - X)
            yield from ((step * rising, relu(X)) for rising in (relu(X), elu))
            yield step * exp, exp - 1 + step - elu + relu(X)
        case "log":
            for z in (one.argument for one in inner):
                yield call("log", call("exp", z) + 1), call("softplus", z)
        case "reciprocal":
            for one in inner:
                yield from _quotients(one)
        case "rsqrt":
            for one in inner:
                if one.function == "mean":
                    yield from _normalisations(u, one)


def _quotients(divisor: Atom) -> Iterator[tuple[Formula, Formula]]:
    z = divisor.argument
    yield reciprocal(call("sqrt", z)), call("rsqrt", z)
    yield reciprocal(call("exp", z) + 1), call("sigmoid", -z)
    if divisor.function == "mean":
        [span] = divisor.details
        for scores in (one.argument for one in z.atoms()):
            peaks = [product_of([one]) for one in scores.atoms() if one.function == "max" and one.details == (span,)]
            unshifted = scores - sum((peak * scores.share_of(peak) for peak in peaks), Formula())
            rises = call("exp", scores)
            yield rises * reciprocal(mean(rises, span)), call("softmax", unshifted, span) * span.size


def _normalisations(radicand: Formula, average: Atom) -> Iterator[tuple[Formula, Formula]]:
    [span] = average.details
    squares = mean(X * X, span)
    if (scale := radicand.share_of(squares)) > 0:
        epsilon: Fraction = radicand.share_of(ONE) / scale
        for is_centred, shift, spread in (False, Formula(), squares), (True, mean(X, span), variance(span)):
            factor = call("rsqrt", (spread + epsilon) * scale)
            yield X * factor, call("normalised", X, span, epsilon, is_centred) / math.sqrt(scale) + shift * factor
