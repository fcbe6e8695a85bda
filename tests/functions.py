"""Each operator in mpmath, written from its definition and not from the verifier's code."""

import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.dps = 60


def _sigmoid(z):
    return 1 / (1 + mp.exp(-z))


def _softplus(z):
    return mp.log1p(mp.exp(z))


def _gelu_by_tanh(scale, cubic):
    return lambda z: z * _sigmoid(2 * scale * (z + cubic * z**3))  # (1 + tanh u) / 2, without its cancellation


FUNCTIONS = {
    "relu": lambda z: max(z, 0),
    "sigmoid": _sigmoid,
    "identity": lambda z: z,
    "square": lambda z: z**2,
    "step": lambda z: mp.mpf(z >= 0),
    "floor": mp.floor,
    "exp": mp.exp,
    "log": mp.log,
    "sqrt": mp.sqrt,
    "rsqrt": lambda z: 1 / mp.sqrt(z),
    "reciprocal": lambda z: 1 / z,
    "cube": lambda z: z**3,
    "sin": mp.sin,
    "cos": mp.cos,
    "atan": mp.atan,
    "erf": mp.erf,
    "softsign": lambda z: z / (1 + abs(z)),
    "softplus": _softplus,
    "elu": lambda z: z if z > 0 else mp.expm1(z),
    "gelu": lambda z: z * mp.ncdf(z),
    "gelu_tanh": _gelu_by_tanh(mp.sqrt(2 / mp.pi), mp.mpf("0.044715")),
    "gelu_tanh32": _gelu_by_tanh(*(mp.mpf(float(np.float32(number))) for number in (0.7978845608, 0.044715))),
    "silu": lambda z: z * _sigmoid(z),
    "mish": lambda z: z * mp.tanh(_softplus(z)),
    "hardswish": lambda z: z * min(max(z / 6 + 0.5, 0), 1),
}


def truth(op, z):
    return FUNCTIONS[op.name](mp.mpf(float(z)))


def is_defined(op, lower, upper):
    """On the whole interval."""
    if op.name == "reciprocal":
        return not lower <= 0 <= upper
    return lower >= 0 if op.name == "sqrt" else lower > 0 or op.name not in ("log", "rsqrt")
