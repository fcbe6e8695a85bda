"""Functions of one variable, each written with the operators of `rsb.operators`."""

from collections.abc import Callable

import numpy as np

from ..rounding import Addition, precision_of
from .builder import Builder
from .gates import gate
from .limits import WEIGHTS
from .node import Node, Operator
from .recording import computing_in, doubting, is_rounding, recorder
from .refusal import Refusal
from .tensor import Computed, Value, as_weights, join_flat

_SELU_ALPHA, _SELU_GAMMA = float(np.float32(1.67326319217681884765625)), float(np.float32(1.05070102214813232421875))
_MOST_ROOTS = 3  # an exponent in eighths needs no logarithm, so its base may be zero
_LARGEST_EXPONENT = 64  # that is built from roots and products, unless it is whole and so takes any base


def _curve(name: str, on_constants: Callable[[np.ndarray], np.ndarray] | None = None) -> Operator:
    """Constants keep their type where numpy has the function, as they may be shapes."""

    def operator(node: Node) -> Value:
        if on_constants and not isinstance(value := node.input(0), Computed):
            return on_constants(value)
        return node.builder.activate(node.computed(0), name)

    return operator


def _ceil(node: Node) -> Value:
    value = node.input(0)
    return -node.builder.activate(-value, "floor") if isinstance(value, Computed) else np.ceil(value)


def _round(node: Node) -> Value:
    value = node.input(0)
    if not isinstance(value, Computed):
        return np.round(value)
    # Each floor jumps at every other half, and they differ in which side has the tie, so ties go to even numbers.
    return node.builder.activate(value * 0.5 + 0.25, "floor") - node.builder.activate(value * -0.5 + 0.25, "floor")


def _sign(node: Node) -> Value:
    value, builder = node.input(0), node.builder
    if not isinstance(value, Computed):
        return np.sign(value)
    if (shifted := _shifted_sign(value, builder)) is not None:
        return shifted
    return gate(value, builder) - gate(-value, builder)


def _shifted_sign(tensor: Computed, builder: Builder) -> Computed | None:
    """Binarised networks write sign(sign(z) + 0.1), so that zero has a side. That is one step of z."""
    weight, bias = tensor.weight, tensor.bias
    if len(builder.layers) < 2 or not ((np.diff(weight.indptr) == 2).all() and ((bias > 0) & (bias < 1)).all()):
        return None
    if tensor.slots is not None and not _is_one_step_from_exact(tensor.slots, bias):
        return None
    rising, falling = builder.layers[-2:]
    own = weight.indices.reshape(-1, 2) - [rising.weight.shape[1], falling.weight.shape[1]]
    if not (
        rising.activation == falling.activation == "step"
        and (weight.data.reshape(-1, 2) == [1, -1]).all()
        and ((own >= 0) & (own < len(rising.bias)) & (own == own[:, :1])).all()
        and np.array_equal(rising.bias, -falling.bias)
        and all(
            np.array_equal(getattr(rising.weight, part), getattr(falling.weight, part))
            for part in ("indptr", "indices")
        )
        and np.array_equal(rising.weight.data, -falling.weight.data)
    ):
        return None
    return (
        builder.variables(rising.bias.shape, rising.weight.shape[1]).take(own[:, 0].reshape(tensor.shape)) * 2.0 - 1.0
    )


def _is_one_step_from_exact(slots: np.ndarray, shift: np.ndarray) -> bool:
    """A single addition rounds, but keeps the sign of its sum."""
    tape = recorder().tape
    assert tape is not None
    lines = [tape.lines[line] for line in tape.lines_of(slots)]
    is_single = all(isinstance(line.entry, Addition) for line in lines)
    is_clear = bool((np.abs(shift - 0.5) < 0.499).all())
    return is_clear and is_single and not any(tape.lines[one].is_rounded for line in lines for one in line.reads)


def elu(tensor: Computed, alpha: float, builder: Builder) -> Computed:
    smooth = builder.activate(tensor, "elu")
    return smooth if alpha == 1 else smooth * alpha + builder.relu(tensor) * (1 - alpha)


def _selu(node: Node) -> Value:
    smooth = elu(node.computed(0), node.attribute("alpha", _SELU_ALPHA), node.builder)
    return smooth * node.attribute("gamma", _SELU_GAMMA)


def _celu(node: Node) -> Value:
    if (alpha := node.attribute("alpha", 1.0)) <= 0:
        raise Refusal(f"attribute alpha={alpha} is not supported")
    return node.builder.activate(node.computed(0) * (1 / alpha), "elu") * alpha


def _gelu(node: Node) -> Value:
    name = "gelu" if node.choice("approximate", ("none", "tanh")) == "none" else "gelu_tanh"
    # onnxruntime's constants are float32 ones whatever the type.
    with computing_in(precision_of(np.dtype(np.float32)) if is_rounding() else recorder().precision):
        return node.builder.activate(node.computed(0), name)


def _swish(node: Node) -> Value:
    tensor, alpha = node.computed(0), node.attribute("alpha", 1.0)
    return node.builder.activate(tensor * alpha, "silu") * (1 / alpha) if alpha else tensor * 0.5


def _tan(node: Node) -> Value:
    tensor, builder = node.computed(0), node.builder
    return builder.product(
        builder.activate(tensor, "sin"), builder.activate(builder.activate(tensor, "cos"), "reciprocal")
    )


def _hyperbolic(sign: float) -> Operator:
    return lambda node: (
        (node.builder.activate(node.computed(0), "exp") + node.builder.activate(-node.computed(0), "exp") * sign) * 0.5
    )


def power(base: Computed, exponent: float, builder: Builder) -> Value:
    if exponent in (0, 1):
        return base if exponent else np.ones(base.shape)
    is_built = abs(exponent) <= _LARGEST_EXPONENT and (exponent * 2**_MOST_ROOTS).is_integer()
    if not (is_built or (exponent.is_integer() and abs(exponent) <= 2**24)):
        return builder.activate(builder.activate(base, "log") * exponent, "exp")
    if not exponent.is_integer():
        return power(builder.activate(base, "sqrt" if exponent > 0 else "rsqrt"), 2 * abs(exponent), builder)
    if exponent < 0:
        return power(builder.activate(base, "reciprocal"), -exponent, builder)
    for divisor, name in (2, "square"), (3, "cube"):
        if exponent % divisor == 0:
            return power(builder.activate(base, name), exponent / divisor, builder)
    rest = power(base, exponent - 1, builder)
    assert isinstance(rest, Computed)
    return builder.product(base, rest)


def _pow(node: Node) -> Value:
    base, exponent, builder = node.input(0), node.input(1), node.builder
    WEIGHTS.check_shape(shape := np.broadcast_shapes(base.shape, exponent.shape))
    if isinstance(exponent, Computed):
        if isinstance(base, Computed):
            return builder.activate(builder.product(exponent, builder.activate(base, "log")), "exp")
        if not (base > 0).all():
            raise Refusal("a constant base must be positive if the exponent depends on the network's input")
        with doubting(1, 2 * recorder().precision.doubt):
            return builder.activate(exponent * np.log(as_weights(base)), "exp")
    if not isinstance(base, Computed):
        return np.power(base, exponent).astype(base.dtype)
    if recorder().precision.doubt:  # of the exponent, which only this form passes on
        return builder.activate(builder.activate(base, "log") * exponent, "exp")
    base, exponents = base.broadcast_to(shape), np.broadcast_to(as_weights(exponent), shape).ravel()
    groups = [np.flatnonzero(exponents == one) for one in np.unique(exponents)]
    powers = join_flat([power(base.take(group), exponents.item(group[0]), builder) for group in groups])
    return powers.take(np.argsort(np.concatenate(groups)).reshape(shape))


OPERATORS: dict[str, Operator] = {
    "Atan": _curve("atan"),
    "Ceil": _ceil,
    "Celu": _celu,
    "Cos": _curve("cos"),
    "Cosh": _hyperbolic(1),
    "Elu": lambda node: elu(node.computed(0), node.attribute("alpha", 1.0), node.builder),
    "Erf": _curve("erf"),
    "Exp": _curve("exp", np.exp),
    "Floor": _curve("floor", np.floor),
    "Gelu": _gelu,
    "HardSwish": _curve("hardswish"),
    "Log": _curve("log", np.log),
    "Mish": _curve("mish"),
    "Pow": _pow,
    "Reciprocal": _curve("reciprocal", np.reciprocal),
    "Round": _round,
    "Selu": _selu,
    "Sign": _sign,
    "Sin": _curve("sin"),
    "Sinh": _hyperbolic(-1),
    "Softplus": _curve("softplus"),
    "Softsign": _curve("softsign"),
    "Sqrt": _curve("sqrt", np.sqrt),
    "Swish": _swish,
    "Tan": _tan,
}
