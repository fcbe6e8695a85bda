"""Functions that a file spells out become single neurons, and stay the same function."""

import math

import numpy as np
import pytest
from scipy import special

from onnx_graphs import Graph, ints, read_and_compare
from rsb.formats.layers import Products

SHAPE = (2, 3, 4)
GAINS, SHIFTS = [0.5, -1.0, 2.0, 3.0], [1.0, 2.0, -3.0, 0.25]
ROOT = math.sqrt(2 / math.pi)
NORMALISED = ["product", "rsqrt", "square"]
SOFTMAX = ["exp", "softplus", "softplus"]


class Exact:
    """Takes the calls that build a graph, and computes them in float64 with the file's float32 constants."""

    def __getattr__(self, operator):
        def reduction(function):
            return lambda x, axes, keepdims=1: function(x, tuple(axes.astype(int)), keepdims=bool(keepdims))

        function = {
            "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Neg": np.negative,
            "Pow": np.power, "Min": np.minimum, "Max": np.maximum, "Erf": special.erf, "Sigmoid": special.expit,
            "GreaterOrEqual": np.greater_equal, "LessOrEqual": np.less_equal, "Not": np.logical_not,
            "Relu": lambda x: x.clip(0), "Softplus": lambda x: np.logaddexp(x, 0),
            "Elu": lambda x: np.where(x > 0, x, np.expm1(x)),
            "HardSigmoid": lambda x, alpha, beta=0.5: np.clip(x * float(np.float32(alpha)) + beta, 0, 1),
            "ReduceMean": reduction(np.mean), "ReduceSum": reduction(np.sum), "ReduceMax": reduction(np.max),
        }.get(operator) or getattr(np, operator.lower())  # fmt: skip

        def run(*inputs, **attributes):
            exact = [one if isinstance(one, np.ndarray) else np.float32(one).astype(float) for one in inputs]
            return function(*exact, **attributes)

        return run


def gelu_share(g, x):
    return g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)


def tanh_share(g, x, cube, cubic=0.044715):
    return g.Add(1.0, g.Tanh(g.Mul(ROOT, g.Add(x, g.Mul(cubic, cube)))))


def centred(g, x, axis=-1):
    return g.Sub(x, g.ReduceMean(x, ints(axis)))


def deviation(g, x, axis=-1):
    return g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), ints(axis)), 1e-3))


def keras_layer_norm(g, x):
    mean = g.ReduceMean(x, ints(-1))
    variance = g.Sub(g.ReduceMean(g.Mul(x, x), ints(-1)), g.Mul(mean, mean))
    scale = g.Mul(g.Reciprocal(g.Sqrt(g.Add(g.Max(variance, 0.0), 1e-3))), GAINS)
    return g.Add(g.Mul(x, scale), g.Add(g.Mul(g.Neg(mean), scale), SHIFTS))


def unbiased_layer_norm(g, x):
    variance = g.Div(g.ReduceSum(g.Pow(centred(g, x, 1), 2.0), ints(1)), 2.0)
    return g.Mul(g.Mul(GAINS, centred(g, x, 1)), g.Pow(g.Add(variance, 1e-3), -0.5))


def spelt_softmax(g, x, peak_axis=1, sum_axis=1):
    rises = g.Exp(g.Sub(x, g.ReduceMax(x, ints(peak_axis))))
    return g.Div(rises, g.ReduceSum(rises, ints(sum_axis)))


def expm1(g, x):
    return g.Sub(g.Exp(x), 1.0)


RECOGNISED = {
    "gelu": (lambda g, x: g.Mul(g.Mul(x, gelu_share(g, x)), 0.5), ["gelu"]),
    "gelu halved first": (lambda g, x: g.Mul(gelu_share(g, x), g.Mul(0.5, x)), ["gelu"]),
    "gelu by a product": (lambda g, x: g.Mul(x, g.Add(0.5, g.Mul(g.Erf(g.Mul(x, 0.7071)), 0.5))), ["gelu"]),
    "gelu by erfc": (lambda g, x: g.Mul(g.Mul(x, 0.5), g.Sub(1.0, g.Erf(g.Div(g.Neg(x), 2**0.5)))), ["gelu"]),
    "gelu by tanh": (lambda g, x: g.Mul(g.Mul(0.5, x), tanh_share(g, x, g.Pow(x, 3.0))), ["gelu_tanh32"]),
    "gelu by tanh, x x x": (lambda g, x: g.Mul(x, tanh_share(g, x, g.Mul(g.Mul(x, x), x))), ["gelu_tanh32"]),
    "silu": (lambda g, x: g.Mul(g.Sigmoid(x), x), ["silu"]),
    "silu with gains": (lambda g, x: g.Mul(g.Mul(x, GAINS), g.Sigmoid(x)), ["silu"]),
    "silu by exp": (lambda g, x: g.Div(x, g.Add(1.0, g.Exp(g.Neg(x)))), ["silu"]),
    "silu of relu": (lambda g, x: g.Mul(y := g.Relu(x), g.Sigmoid(y)), ["relu", "silu"]),
    "quick gelu": (lambda g, x: g.Mul(x, g.Sigmoid(g.Mul(x, 1.702))), ["silu"]),
    "hardswish": (lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=1 / 6)), ["hardswish"]),
    "hardswish by clip": (lambda g, x: g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.0)), 6.0), ["hardswish"]),
    "hardswish by min": (lambda g, x: g.Mul(x, g.Div(g.Min(g.Relu(g.Add(x, 3.0)), 6.0), 6.0)), ["hardswish"]),
    "mish": (lambda g, x: g.Mul(x, g.Tanh(g.Softplus(x))), ["mish"]),
    "mish by exp": (lambda g, x: g.Mul(x, g.Tanh(g.Log(g.Add(g.Exp(x), 1.0)))), ["mish"]),
    "softplus": (lambda g, x: g.Log(g.Add(1.0, g.Exp(g.Mul(x, 2.0)))), ["softplus"]),
    "sigmoid": (lambda g, x: g.Div(1.0, g.Add(1.0, g.Exp(g.Neg(x)))), ["sigmoid"]),
    "rsqrt": (lambda g, x: g.Div(2.0, g.Sqrt(g.Add(x, 50.0))), ["rsqrt"]),
    "square": (lambda g, x: g.Mul(g.Mul(x, 0.3), x), ["square"]),
    "cube": (lambda g, x: g.Mul(g.Mul(x, x), x), ["cube"]),
    "elu": (lambda g, x: g.Where(g.Greater(x, 0.0), x, expm1(g, x)), ["elu"]),
    "elu, turned": (lambda g, x: g.Where(g.Less(x, 0.0), expm1(g, x), x), ["elu"]),
    "elu by min": (lambda g, x: expm1(g, g.Min(x, 0.0)), ["elu", "relu"]),
    "elu of keras": (lambda g, x: g.Where(g.Greater(x, 0.0), g.Elu(x), g.Mul(0.5, g.Elu(x))), ["elu", "relu"]),
    "selu of jax": (
        lambda g, x: g.Mul(1.05, g.Where(m := g.Greater(x, 0.0), x, g.Mul(1.67, expm1(g, g.Where(m, 0.0, x))))),
        ["elu", "relu"],
    ),
    "leaky relu": (lambda g, x: g.Where(g.Not(g.LessOrEqual(x, 0.0)), x, g.Mul(x, 0.1)), ["relu"]),
    "shrink": (lambda g, x: g.Where(g.Greater(x, 0.5), g.Sub(x, 0.5), 0.0), ["relu"]),
    "layer norm": (lambda g, x: g.Div(y := centred(g, x), deviation(g, y)), NORMALISED),
    "layer norm of keras": (keras_layer_norm, NORMALISED),
    "layer norm, unbiased": (unbiased_layer_norm, NORMALISED),
    "rms norm": (lambda g, x: g.Mul(x, g.Reciprocal(deviation(g, x, 1))), NORMALISED),
    "softmax": (spelt_softmax, SOFTMAX),
    "softmax, unshifted": (lambda g, x: g.Div(y := g.Exp(x), g.ReduceSum(y, ints(2))), SOFTMAX),
}
LOOKALIKES = {
    "another cubic": lambda g, x: g.Mul(x, tanh_share(g, x, g.Pow(x, 3.0), cubic=0.04471501)),
    "a lopsided ramp": lambda g, x: g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.000001)),
    "a shifted sigmoid": lambda g, x: g.Mul(x, g.Sigmoid(g.Add(x, 1e-6))),
    "another threshold": lambda g, x: g.Where(g.Greater(x, 1e-3), x, expm1(g, x)),
    "a sigmoid of another tensor": lambda g, x: g.Mul(x, g.Sigmoid(g.Mul(x, GAINS))),
    "two axes in a norm": lambda g, x: g.Div(centred(g, x, 1), deviation(g, centred(g, x, 1), 2)),
    "a norm of another tensor": lambda g, x: g.Div(x, deviation(g, centred(g, x))),
    "a peak along another axis": lambda g, x: spelt_softmax(g, x, 2, 1),
    "not one plus exp": lambda g, x: g.Log(g.Add(g.Exp(x), 1.000001)),
}


def imported(folder, spell, arithmetic="exact"):
    graph = Graph(SHAPE)
    network = read_and_compare(graph.save(folder, spell(graph, "x")), arithmetic=arithmetic)
    samples = np.random.default_rng(0).normal(0, 3, (20, *SHAPE))
    samples[0, 0, 0] = 0, 1e-4, -1e-4, 3.0000005
    expected = np.array([spell(Exact(), sample).ravel() for sample in samples])
    np.testing.assert_allclose(network.evaluate(samples.reshape(20, -1)), expected, rtol=1e-12, atol=1e-12)
    return network


MAY_OVERFLOW_OR_CANCEL = "softplus", "sigmoid", "rsqrt", "layer norm", "rms norm", "softmax"


@pytest.mark.parametrize("arithmetic", ["exact", "rounded"])
@pytest.mark.parametrize("name", RECOGNISED)
def test_a_form_becomes_its_function(tmp_path, name, arithmetic):
    spell, expected = RECOGNISED[name]
    layers = imported(tmp_path, spell, arithmetic).layers
    kinds = ["product" if isinstance(layer, Products) else layer.activation for layer in layers]
    if arithmetic == "rounded" and (name.startswith(MAY_OVERFLOW_OR_CANCEL) or name in ("silu by exp", "mish by exp")):
        assert {"exp", "sqrt", "rsqrt"} & set(kinds) and not any(layer.limits for layer in layers)
        assert kinds != expected
        return
    assert sorted(kind for kind in kinds if kind != "identity") == expected
    if expected is NORMALISED:
        assert layers[-1].activation == "identity" and layers[-1].limits[1] <= 2


@pytest.mark.parametrize("name", LOOKALIKES)
def test_a_lookalike_keeps_its_own_values(tmp_path, name):
    imported(tmp_path, LOOKALIKES[name])
