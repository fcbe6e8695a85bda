"""The steps of a drawn network. Each takes two rows of four, `a` and `b`, and gives four elements of the same type."""

from functools import partial

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

import random_graphs
from onnx_graphs import ML, ints
from random_graphs import GATES, ROW, SEQUENCE, each, image

CLASSES = [0, 1, 2, 3]


def pick(g, *options):
    return options[g.random.integers(len(options))]


def number(g, value):
    return np.array(value, g.dtype)


def cast(g, x, dtype=None):
    return g.Cast(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype or g.dtype)))


def weights(g, *shape, terms=4):
    """Scaled so that a sum of that many terms keeps its size."""
    return number(g, g.random.standard_normal(shape) / np.sqrt(terms))


def whole(g, *shape):
    return number(g, g.random.integers(-5, 6, shape))


def floats(g, size):
    return (g.random.standard_normal(size) / 2).tolist()


def positive(g, x):
    return g.Add(g.Abs(x), 0.3)


def mixed(g, x, size=4):
    return g.MatMul(g.Reshape(x, ints(1, size)), weights(g, size, 4, terms=size))


def reduced(g, operator, x):
    """Along the row. The axes became an input at opset 13 for a sum, and at 18 for the rest."""
    is_input = g.opset >= (13 if operator == "ReduceSum" else 18)
    return getattr(g, operator)(x, ints(-1)) if is_input else getattr(g, operator)(x, axes=[-1])


def reduction(operator, g, a, b):
    return g.Expand(reduced(g, operator, a), ROW)


def wide(g, a, b):
    size = pick(g, 17, 64)
    hidden = pick(g, g.Relu, g.Identity)(g.Add(g.MatMul(a, weights(g, 4, size)), (size,)))
    return mixed(g, hidden, size)


def normalised_batch(g, x, size):
    return g.BatchNormalization(x, (size,), (size,), (size,), number(g, g.random.uniform(0.3, 3, size)))


def convolved(then, g, a, b):
    """Sixteen channels are enough for the highest level to lay them out in blocks."""
    channels = pick(g, 1, 4, 16)
    maps = g.Conv(image(g, a), weights(g, channels, 1, 3, 3), (channels,), pads=[1] * 4)
    maps = pick(g, g.Relu, g.Identity)(then(g, maps, channels))
    return maps if channels == 1 else g.Conv(maps, weights(g, 1, channels, 1, 1, terms=channels))


def residual(g, maps, channels):
    return g.Add(g.Conv(maps, weights(g, channels, channels, 1, 1, terms=channels), (channels,)), maps)


def gelu(g, a, b):
    root = pick(g, 2**0.5, 2**0.5, 1.4142)  # the optimiser takes the last for the root too
    return g.Mul(g.Mul(a, g.Add(g.Erf(g.Div(a, root)), 1.0)), 0.5)


def gelu_by_tanh(g, a, b):
    inner = g.Mul(g.Add(a, g.Mul(g.Pow(a, 3.0), 0.044715)), (2 / np.pi) ** 0.5)
    return g.Mul(g.Mul(a, 0.5), g.Add(g.Tanh(inner), 1.0))


def softmax(g, a, b):
    powers = g.Exp(g.Sub(a, reduced(g, "ReduceMax", a)) if pick(g, True, False) else a)
    return g.Div(powers, reduced(g, "ReduceSum", powers))


def rms_norm(g, a, b):
    return g.Mul(g.Div(a, g.Sqrt(g.Add(reduced(g, "ReduceMean", g.Pow(a, 2.0)), pick(g, 1e-5, 0.01)))), (4,))


def layer_norm(g, a, b):
    return g.Add(rms_norm(g, g.Sub(a, reduced(g, "ReduceMean", a)), b), (4,))


def skip_layer_norm(g, a, b):
    return g.LayerNormalization(g.Add(g.Reshape(a, ints(1, 1, 4)), g.Reshape(b, ints(1, 1, 4))), (4,), (4,))


def cancelling(g, a, b):
    offset = pick(g, 10.0, 1000.0)
    return g.Sub(g.Add(a, offset), offset)


def rescaled(g, a, b):
    factor = float(np.finfo(g.dtype).max) ** pick(g, -0.5, -0.25, 0.25)
    return g.Div(g.Mul(a, factor), factor)


def recurrent(name, g, a, b):
    rows, count = 2 * GATES[name], {"RNN": 1, "GRU": 2, "LSTM": 3}[name]
    attributes = {"direction": pick(g, "forward", "reverse"), "hidden_size": 2}
    if (activation := pick(g, "Sigmoid", "Tanh", "Relu", "Softplus", "Softsign", "Elu", "ScaledTanh")) != "Tanh":
        attributes["activations"] = ["Sigmoid", activation, "Tanh"][:count] if count > 1 else [activation]
    attributes |= {"activation_alpha": [0.7]} if activation in ("Elu", "ScaledTanh") else {}
    attributes |= {"activation_beta": [1.3]} if activation == "ScaledTanh" else {}
    attributes |= {"linear_before_reset": pick(g, 0, 1)} if name == "GRU" else {}
    matrices = weights(g, 1, rows, 2), weights(g, 1, rows, 2), weights(g, 1, 2 * rows)
    return getattr(g, name)(g.Reshape(a, SEQUENCE), *matrices, **attributes)


def resized(g, a, b):
    scales = np.float32([1, 1, 2, 1.5])
    return mixed(g, g.Resize(image(g, a), "", scales, mode=pick(g, "nearest", "linear", "cubic")), 12)


def subgraph(g, build, inputs=()):
    """The nodes that `build` adds, moved into a graph of their own. Their weights stay in the outer one."""
    first = len(g.nodes)
    outputs = [ValueInfoProto(name=name) for name in build()]
    inner = helper.make_graph(g.nodes[first:], "inner", inputs, outputs)
    g.nodes[first:] = [helper.make_node("Constant", [], [f"gap{at}"], value_int=0) for at in range(first, len(g.nodes))]
    return inner  # the gaps keep later names apart from those inside


def branch(g, a, b):
    then, otherwise = subgraph(g, lambda: [g.Mul(a, (4,))]), subgraph(g, lambda: [g.Add(a, b)])
    return g.If(np.array(pick(g, True, False)), then_branch=then, else_branch=otherwise)


def loop(g, a, b):
    trip, going, state = (f"{name}{len(g.nodes)}" for name in ("trip", "going", "state"))
    real = helper.np_dtype_to_tensor_dtype(g.dtype)
    ports = (trip, TensorProto.INT64, ()), (going, TensorProto.BOOL, ()), (state, real, (1, 4))
    inputs = [helper.make_tensor_value_info(*port) for port in ports]
    body = subgraph(g, lambda: [g.Identity(going), g.Add(g.Mul(state, 0.9), b)], inputs)
    return g.Loop(np.array(pick(g, 2, 7)), np.array(True), a, body=body)


def by_shape(g, a, b):
    tenths = g.ConstantOfShape(g.Shape(a), value=numpy_helper.from_array(number(g, [0.1])))
    return g.Div(g.Add(a, tenths), g.Sub(cast(g, g.Size(a)), 1.0))


def by_range(g, a, b):
    steps = g.Range(np.float32(0.1), np.float32(0.45), np.float32(0.1))
    return g.Add(a, cast(g, g.Mod(g.Mul(steps, np.float32(7)), np.float32(0.3), fmod=1)))


def by_finite(g, a, b):
    marks, factors = np.float32([0, np.inf, np.nan, 1]), g.Constant(value=numpy_helper.from_array(weights(g, 4)))
    return g.Where(g.Or(g.IsInf(marks), g.IsNaN(marks)), a, g.Mul(a, factors))


def classical(recipe):
    """These operators give float32, whatever they are given."""
    return lambda g, a, b: cast(g, recipe(g, a))


def linear_classifier(g, a):
    model = {"coefficients": floats(g, 16), "intercepts": floats(g, 4), "classlabels_ints": CLASSES}
    transform = pick(g, "NONE", "LOGISTIC", "SOFTMAX")
    return g.LinearClassifier(a, **model, post_transform=transform, domain=ML, outputs=2)


def svm_classifier(g, a):
    model = {"support_vectors": floats(g, 12), "coefficients": floats(g, 6), "rho": floats(g, 3)}
    classes = {"vectors_per_class": [1, 1, 1], "classlabels_ints": CLASSES[:3]}
    return g.SVMClassifier(a, **model, **classes, kernel_params=[0.0] * 3, domain=ML, outputs=2)


def svm_regressor(g, a):
    model = {"support_vectors": floats(g, 12), "coefficients": floats(g, 3), "rho": floats(g, 1), "n_supports": 3}
    return g.Expand(g.SVMRegressor(a, **model, kernel_params=[0.0] * 3, domain=ML), ROW)


def linear_regressor(g, a):
    return g.LinearRegressor(a, coefficients=floats(g, 16), intercepts=floats(g, 4), targets=4, domain=ML)


# Where these replace a recipe of `random_graphs`, they run in more types, or leave less around the operator whose
# allowance could hide its error.
OPERATORS = {
    **each("Log Reciprocal Sqrt", lambda f, g, a, b: f(positive(g, a))),
    **each("Cosh Exp Sinh Neg", lambda f, g, a, b: f(a)),
    **each("And Or Xor", lambda f, g, a, b: cast(g, f(g.Greater(a, 0.1), g.Not(g.Less(b, 0.2))))),
    **each("GlobalAveragePool GlobalMaxPool", lambda f, g, a, b: g.Expand(f(image(g, a)), ROW)),
    **each("Mean Sum", lambda f, g, a, b: f(a, b, (4,))),
    **{name: partial(reduction, name) for name in random_graphs.RECIPES if name.startswith("Reduce")},
    **{name: partial(recurrent, name) for name in GATES},
    "Div": lambda g, a, b: g.Div(a, positive(g, b)),
    "Equal": lambda g, a, b: cast(g, g.Equal(g.Floor(a), g.Floor(b))),
    "Gemm": lambda g, a, b: g.Gemm(a, weights(g, 4, 4), (4,), alpha=pick(g, 1.0, 0.3), beta=pick(g, 1.0, 1.7)),
    "Pow": lambda g, a, b: g.Pow(positive(g, a), pick(g, -1.5, -1.0, 0.3, 0.5, 2.0, 3.0)),
    "PowOfBoth": lambda g, a, b: g.Pow(positive(g, a), g.Tanh(b)),
    "Resize": resized,
    "Slice": lambda g, a, b: g.Slice(g.Concat(a, b, axis=1), ints(1), ints(5), ints(1)),
    "Tan": lambda g, a, b: g.Tan(g.Mul(a, 0.25)),
    "Upsample": lambda g, a, b: mixed(g, g.Upsample(image(g, a), np.float32([1, 1, 2, 2]), mode="linear"), 16),
    "If": branch,
    "Loop": loop,
}
CLASSICAL = {
    "ArrayFeatureExtractor": lambda g, a, b: g.ArrayFeatureExtractor(a, ints(2, 0, 3, 1), domain=ML),
    "Binarizer": lambda g, a, b: g.Binarizer(a, threshold=0.1, domain=ML),
    "Imputer": lambda g, a, b: g.Imputer(a, imputed_value_floats=[0.5], replaced_value_float=np.nan, domain=ML),
    "LabelEncoder": classical(
        lambda g, a: g.LabelEncoder(
            cast(g, g.Round(a), "f"),
            keys_floats=[0.0, 1.0, -2.0],
            values_floats=floats(g, 3),
            default_float=0.3,
            domain=ML,
        )
    ),
    "OneHotEncoder": lambda g, a, b: g.MatMul(cast(g, g.OneHotEncoder(a, cats_int64s=[-1, 0, 2], domain=ML)), (3,)),
    "LinearClassifier": classical(lambda g, a: linear_classifier(g, a)[1]),
    "LinearRegressor": classical(linear_regressor),
    "Normalizer": classical(lambda g, a: g.Normalizer(positive(g, a), norm=pick(g, "MAX", "L1", "L2"), domain=ML)),
    "Scaler": classical(lambda g, a: g.Scaler(a, offset=floats(g, 4), scale=floats(g, 4), domain=ML)),
    "SVMClassifier": classical(lambda g, a: g.Gather(svm_classifier(g, a)[1], ints(0, 1, 2, 0), axis=1)),
    "SVMRegressor": classical(svm_regressor),
}
FUSED = {
    "Conv, BatchNormalization": partial(convolved, normalised_batch),
    "Conv, Mul": partial(convolved, lambda g, maps, channels: g.Mul(maps, (channels, 1, 1))),
    "Conv, Add": partial(convolved, lambda g, maps, channels: g.Add(maps, (channels, 1, 1))),
    "Conv, residual": partial(convolved, residual),
    "Conv of computed filters": lambda g, a, b: g.Conv(
        g.Reshape(a, ints(1, 1, 4)), g.Reshape(b, ints(2, 1, 2)), (2,), strides=[2]
    ),
    "BatchNormalization of a computed scale": lambda g, a, b: g.BatchNormalization(
        a, g.Reshape(b, ints(4)), (4,), (4,), [0.3, 1.7, 0.02, 9.0]
    ),
    "Relu, LessOrEqual": lambda g, a, b: g.Where(g.LessOrEqual(g.Relu(a), 0.0), b, a),
    "MatMul, Add": lambda g, a, b: g.Add(mixed(g, a), (4,)),
    "MatMul, Mul": lambda g, a, b: pick(g, g.Mul, g.Div)(mixed(g, a), 0.7),
    "MatMul, BatchNormalization": lambda g, a, b: normalised_batch(g, mixed(g, a), 4),
    "MatMul, residual": lambda g, a, b: g.Add(g.Relu(mixed(g, a)), a),
    "Gemm, Sum": lambda g, a, b: g.Sum(g.Gemm(a, weights(g, 4, 4)), b),
    "Div, Mul": lambda g, a, b: g.Mul(g.Div(1.0, positive(g, b)), a),
    "Relu, Clip": lambda g, a, b: g.Clip(g.Relu(a), -0.3, 0.9),
    "spelt GELU": gelu,
    "spelt GELU with a bias": lambda g, a, b: gelu(g, g.Add(a, (4,)), b),
    "spelt GELU by tanh": gelu_by_tanh,
    "spelt QuickGELU": lambda g, a, b: g.Mul(a, g.Sigmoid(g.Mul(a, 1.702))),
    "spelt HardSwish": lambda g, a, b: g.Mul(a, g.HardSigmoid(a, alpha=1 / 6)),
    "spelt Mish": lambda g, a, b: g.Mul(a, g.Tanh(g.Softplus(a))),
    "spelt Softplus": lambda g, a, b: g.Log(g.Add(g.Exp(a), 1.0)),
    "spelt sigmoid": lambda g, a, b: g.Div(1.0, g.Add(g.Exp(g.Neg(a)), 1.0)),
    "spelt ELU": lambda g, a, b: g.Where(g.Greater(a, 0.0), a, g.Sub(g.Exp(a), 1.0)),
    "spelt softmax": softmax,
    "spelt layer norm": layer_norm,
    "spelt RMS norm": rms_norm,
    "Add, LayerNormalization": skip_layer_norm,
}
ARITHMETIC = {
    "long sums": wide,
    "masked softmax": lambda g, a, b: g.Softmax(g.Add(a, [0.0, -np.inf, 0.0, 0.0])),
    "cancelling": cancelling,
    "cancelling products": lambda g, a, b: g.Sub(g.Mul(a, 1.1), g.Mul(a, 1.09)),
    "rescaled": rescaled,
    "through bfloat16": lambda g, a, b: cast(g, g.Transpose(g.Cast(a, to=TensorProto.BFLOAT16))),
    "through float16": lambda g, a, b: cast(g, cast(g, a, np.float16)),
    "through float32": lambda g, a, b: cast(g, cast(g, a, np.float32)),
    "through int32": lambda g, a, b: cast(g, g.Mul(cast(g, g.Mul(a, 3.0), np.int32), np.int32([1, -2, 3, 1]))),
    "through bool": lambda g, a, b: cast(g, cast(g, g.Relu(a), bool)),
    "constants, multiplied": lambda g, a, b: g.MatMul(a, g.MatMul(weights(g, 4, 4), g.Div(weights(g, 4, 4), 3.0))),
    "constants, cancelling": lambda g, a, b: g.Mul(a, cancelling(g, (4,), b)),
    "constants, curved": lambda g, a, b: g.Add(a, pick(g, g.Exp, g.Tanh, g.Sigmoid, g.Sin)(g.Sqrt(positive(g, (4,))))),
    "constants, cast": lambda g, a, b: g.Mul(a, cast(g, cast(g, g.random.standard_normal(4), np.float16))),
    "constants, by shape": by_shape,
    "constants, by range": by_range,
    "constants, not finite": by_finite,
    "constants, not zero": lambda g, a, b: g.Gather(a, g.NonZero(np.float32([1, 2, 3, 4])), axis=1),
}
REAL = random_graphs.RECIPES | OPERATORS | CLASSICAL | FUSED | ARITHMETIC

WHOLE = {
    **each("Add Max Min Mul Sub", lambda f, g, a, b: f(a, b)),
    **each("Abs Neg Relu Sign", lambda f, g, a, b: f(a)),
    **each("Equal Greater LessOrEqual", lambda f, g, a, b: g.Where(f(a, whole(g, 4)), a, b)),
    **{name: partial(reduction, name) for name in ("ReduceL1", "ReduceMax", "ReduceSum")},
    "Clip": lambda g, a, b: g.Clip(a, number(g, -3), number(g, 7)),
    "CumSum": lambda g, a, b: g.CumSum(a, np.array(1)),
    "MatMul": lambda g, a, b: g.Add(g.MatMul(a, whole(g, 4, 4)), whole(g, 4)),
    "square": lambda g, a, b: g.Mul(a, a),
    "through int32": lambda g, a, b: cast(g, cast(g, a, np.int32)),
    "through float32": lambda g, a, b: cast(g, cast(g, a, np.float32)),
}
LOGICAL = {
    **each("And Or Xor", lambda f, g, a, b: f(a, b)),
    "Not": lambda g, a, b: g.Not(a),
}


# Finite in exact arithmetic, but not as they run on inputs of a size that follows from the type's largest number.
OVERFLOWING = {
    "square": (lambda g, a, b: g.Mul(a, a), np.sqrt),
    "difference of squares": (lambda g, a, b: g.Sub(g.Mul(a, a), g.Mul(b, b)), np.sqrt),
    "sum": (lambda g, a, b: g.Mul(g.Add(g.Abs(a), g.Abs(b)), 0.25), lambda most: most / 2),
    "norm": (lambda g, a, b: g.LayerNormalization(a, (4,)), np.sqrt),
    "softmax": (lambda g, a, b: g.Div(powers := g.Exp(a), reduced(g, "ReduceSum", powers)), np.log),
    "logarithm of an exponential": (lambda g, a, b: g.Log(g.Exp(a)), np.log),
    "logarithm of a sigmoid": (lambda g, a, b: g.Log(g.Sigmoid(a)), np.log),
    "reciprocal of a square": (lambda g, a, b: g.Reciprocal(g.Mul(a, a)), lambda most: most**-0.75),
    "absorbed divisor": (lambda g, a, b: g.Div(b, g.Sub(g.Add(a, 1.0), 1.0)), lambda most: most**-0.75),
    "cast to float16": (lambda g, a, b: cast(g, cast(g, a, np.float16)), lambda most: min(most / 2, 1e5)),
}

# From one row to the network's outputs.
HEADS = {
    "Softmax": lambda g, a: [g.Softmax(a)],
    "LogSoftmax": lambda g, a: [g.LogSoftmax(a)],
    "ArgMax": lambda g, a: [g.ArgMax(a, axis=1)],
    "ArgMin": lambda g, a: [g.ArgMin(a, axis=1, select_last_index=1)],
    "label and probabilities": lambda g, a: [g.ArgMax(shares := g.Softmax(a), axis=1), shares],
    "truth": lambda g, a: [g.Greater(a, 0.1)],
    "LinearClassifier": linear_classifier,
    "SVMClassifier": svm_classifier,
    "ZipMap": lambda g, a: [g.ZipMap(g.Softmax(a), classlabels_int64s=CLASSES, domain=ML)],
}
