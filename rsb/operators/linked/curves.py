"""Functions of one variable. Each needs only its value and slope, and the points at which its curvature changes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Curve(NamedTuple):
    name: str
    at: Callable[[float], tuple[float, float]]  # compiled: the value, to within 1e-13 of itself, and the slope
    bends: tuple[float, ...] = ()  # inflections and kinks, rising; the slope is monotone between two of them
    period: float = 0.0  # if it has one, its first bend recurs every half period
    has_pole: bool = False  # at zero; elsewhere, a value that is not finite marks the end of the domain
    is_never_negative: bool = False
    is_soft_relu: bool = False  # it is split at zero, if that is well inside the interval
    narrowest: float = 1e-3


_STEEP = 1e-7  # the narrowest interval of a curve whose curvature has no bound


def _elu(z: float) -> tuple[float, float]:
    rise = math.expm1(min(z, 0.0))
    return z if z > 0 else rise, rise + 1


def _gelu(z: float) -> tuple[float, float]:
    share = math.erfc(-z / math.sqrt(2)) / 2
    return z * share, share + z * math.exp(-z * z / 2) / math.sqrt(2 * math.pi)


def _gelu_by_tanh(name: str, scale: float, cubic: float) -> Curve:
    def at(z: float) -> tuple[float, float]:
        near = min(max(z, -30.0), 30.0)
        share = 1 / (1 + math.exp(-2 * scale * (near + cubic * near * near * near)))
        return z * share, share + near * share * (1 - share) * 2 * scale * (1 + 3 * cubic * near * near)

    return Curve(name, at, (-1.4185040087908283, 1.4185040087908283), is_soft_relu=True)


def _silu(z: float) -> tuple[float, float]:
    share = 1 / (1 + math.exp(-z))
    return z * share, share + z * share * (1 - share)


def _softplus(z: float) -> tuple[float, float]:
    small = math.exp(-abs(z))
    return max(z, 0.0) + math.log1p(small), (1 if z > 0 else small) / (1 + small)


def _mish(z: float) -> tuple[float, float]:
    grown = math.exp(min(z, 40.0))
    share = grown * (grown + 2) / (grown * (grown + 2) + 2)
    return z * share, share + min(z, 40.0) * (1 - share * share) * grown / (1 + grown)


def _hard_swish(z: float) -> tuple[float, float]:
    return z * min(max(z + 3, 0.0), 6.0) / 6, 0.0 if z < -3 else 1.0 if z > 3 else (2 * z + 3) / 6


CURVES = (
    Curve("exp", lambda z: (math.exp(z), math.exp(z)), is_never_negative=True),
    Curve("log", lambda z: (math.log(z), 1 / z), narrowest=_STEEP),
    Curve("sqrt", lambda z: (math.sqrt(z), 0.5 / math.sqrt(abs(z))), is_never_negative=True, narrowest=_STEEP),
    Curve("rsqrt", lambda z: (1 / math.sqrt(z), -0.5 / math.sqrt(z) / z), is_never_negative=True, narrowest=_STEEP),
    Curve("reciprocal", lambda z: (1 / z, -1 / z / z), has_pole=True, narrowest=_STEEP),
    Curve("cube", lambda z: (z * z * z, 3 * z * z), (0.0,), narrowest=1e-5),
    Curve("sin", lambda z: (math.sin(z), math.cos(z)), (0.0,), period=2 * math.pi),
    Curve("cos", lambda z: (math.cos(z), -math.sin(z)), (math.pi / 2,), period=2 * math.pi),
    Curve("atan", lambda z: (math.atan(z), 1 / (1 + z * z)), (0.0,)),
    Curve("erf", lambda z: (math.erf(z), 2 / math.sqrt(math.pi) * math.exp(-z * z)), (0.0,)),
    Curve("softsign", lambda z: (z / (1 + abs(z)), 1 / (1 + abs(z)) / (1 + abs(z))), (0.0,)),
    Curve("softplus", _softplus, is_never_negative=True, is_soft_relu=True),
    Curve("elu", _elu, is_soft_relu=True),
    Curve("gelu", _gelu, (-math.sqrt(2), math.sqrt(2)), is_soft_relu=True),
    _gelu_by_tanh("gelu_tanh", math.sqrt(2 / math.pi), 0.044715),
    # As exporters spell it out, with float32 constants
    _gelu_by_tanh("gelu_tanh32", float(np.float32(math.sqrt(2 / math.pi))), float(np.float32(0.044715))),
    Curve("silu", _silu, (-2.3993572805154675, 2.3993572805154675), is_soft_relu=True),
    Curve("mish", _mish, (-2.256376396360793, 1.4905711794854284), is_soft_relu=True),
    Curve("hardswish", _hard_swish, (-3.0, 3.0), is_soft_relu=True),
)
