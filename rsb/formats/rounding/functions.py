"""The errors that library functions are assumed to keep to. `benchmarks/library_errors.py` measures onnxruntime's."""

import math
from typing import NamedTuple

from .precision import Precision


class Tolerance(NamedTuple):
    """In units of rounding: the error is at most absolute + relative·|f(x)| + per_argument·|x|."""

    absolute: float = 0
    relative: float = 0
    per_argument: float = 0


_CORRECT, _RELATIVE, _BOUNDED = Tolerance(0, 2), Tolerance(0, 8), Tolerance(8)
_GATED = Tolerance(16, 4, 8)  # x times a bounded function

TOLERANCES = {
    "atan": _RELATIVE, "cos": _BOUNDED, "cube": Tolerance(0, 4), "elu": Tolerance(4, 4), "erf": _BOUNDED,
    "exp": _RELATIVE, "gelu": _GATED, "gelu_tanh": _GATED, "gelu_tanh32": _GATED, "hardswish": _GATED,
    "log": _RELATIVE, "mish": _GATED, "reciprocal": _CORRECT, "rsqrt": Tolerance(0, 4), "sigmoid": _BOUNDED,
    "silu": _GATED, "sin": _BOUNDED, "softplus": Tolerance(4, 4), "softsign": _RELATIVE, "sqrt": _CORRECT,
}  # fmt: skip


class Doubt(NamedTuple):
    """The error of a result y is at most absolute + relative·|y|."""

    relative: float
    absolute: float


def doubt_of_shares(count: int, precision: Precision) -> Doubt:
    """Of a softmax that subtracts the largest score first. That rounds by up to a unit of the exponent's range."""
    stored, inner = precision.stored, precision.inner
    units = 2 * count + 2 * TOLERANCES["exp"].relative + 4 - math.log(inner.tiny)
    return Doubt(inner.unit * units + stored.unit + precision.doubt, 4 * inner.tiny + stored.tiny)


def doubt_of_logarithms(count: int, precision: Precision) -> Doubt:
    """Of the logarithm of such a softmax, or of the sum in it."""
    stored, inner = precision.stored, precision.inner
    units = 2 * count + TOLERANCES["exp"].relative + (TOLERANCES["log"].relative + 4) * (1 + math.log(count))
    return Doubt(4 * inner.unit + stored.unit, inner.unit * units + stored.tiny)
