"""Seeded graphs of all operators, from one or two inputs to one output."""

from functools import partial

import numpy as np
from onnx import TensorProto

from onnx_graphs import Graph, ints

ROW, IMAGE, SEQUENCE = ints(1, 4), ints(1, 1, 2, 2), ints(2, 1, 2)
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def positive(g, x):
    return g.Add(g.Softplus(x), 0.3)


def small(g, x):
    return g.Tanh(x)


def real(g, x):
    return g.Cast(x, to=TensorProto.FLOAT)


def image(g, x):
    return g.Reshape(x, IMAGE)


def mixed(g, x, size=4):
    """Any tensor of that size as a row of four."""
    return g.Gemm(g.Reshape(x, ints(1, size)), g.Mul((size, 4), size**-0.5), (4,))


def recurrent(name, g, a, b):
    rows = 2 * GATES[name]
    first = g.Reshape(g.Slice(b, ints(0), ints(2), ints(1)), ints(1, 1, 2))
    return getattr(g, name)(g.Reshape(a, SEQUENCE), (1, rows, 2), (1, rows, 2), (1, 2 * rows), "", first, hidden_size=2)


def each(names, recipe):
    return {name: partial(lambda name, g, a, b: recipe(getattr(g, name), g, a, b), name) for name in names.split()}


# From two rows of four to a tensor of four.
RECIPES = {
    **each("Abs Atan Celu Cos Elu Erf Gelu HardSigmoid HardSwish LeakyRelu Mish Relu Selu", lambda f, g, a, b: f(a)),
    **each("Sigmoid Sin Softplus Softsign Swish Tanh Softmax LogSoftmax LpNormalization", lambda f, g, a, b: f(a)),
    **each("Ceil Floor Round Sign ThresholdedRelu", lambda f, g, a, b: f(a)),
    **each("Log Reciprocal Sqrt", lambda f, g, a, b: f(positive(g, a))),
    **each("Cosh Exp Sinh Tan", lambda f, g, a, b: f(small(g, a))),
    **each("Add Max Mean Min Mul Sub Sum", lambda f, g, a, b: f(a, b)),
    **each("Greater GreaterOrEqual Less LessOrEqual", lambda f, g, a, b: g.Where(f(a, (4,)), b, g.Neg(a))),
    **each("And Or Xor", lambda f, g, a, b: real(g, f(g.Greater(a, 0.1), g.Not(g.Less(b, 0.2))))),
    **each("LayerNormalization RMSNormalization", lambda f, g, a, b: f(a, (4,), epsilon=0.01)),
    **each("ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean", lambda f, g, a, b: g.Add(f(a, ints(1)), b)),
    **each("ReduceMin ReduceProd ReduceSum ReduceSumSquare", lambda f, g, a, b: g.Add(f(a, ints(1)), b)),
    **each("GlobalAveragePool GlobalMaxPool", lambda f, g, a, b: g.Add(f(image(g, a)), b)),
    **each("AveragePool MaxPool", lambda f, g, a, b: f(image(g, a), kernel_shape=[2, 2], pads=[1, 1, 0, 0])),
    **each("Conv ConvTranspose", lambda f, g, a, b: g.Relu(f(image(g, a), (1, 1, 3, 3), pads=[1] * 4))),
    **each("ArgMax ArgMin", lambda f, g, a, b: g.Gather((4, 4), f(a, axis=1))),
    **{name: partial(recurrent, name) for name in GATES},
    "Attention": lambda g, a, b: g.Attention(
        image(g, a), image(g, b), image(g, a), is_causal=int(g.random.integers(2))
    ),
    "BatchNormalization": lambda g, a, b: g.BatchNormalization(g.Dropout(a), (4,), (4,), (4,), [0.5, 1.0, 2.0, 3.0]),
    "Cast": lambda g, a, b: g.CastLike(g.Cast(a, to=TensorProto.INT64), b),
    "Clip": lambda g, a, b: g.Clip(a, -0.5, 0.7),
    "Concat": lambda g, a, b: g.Concat(
        g.Split(a, axis=1, num_outputs=2, outputs=2)[1], g.Gather(b, ints(0, 3), axis=1), axis=1
    ),
    "CumSum": lambda g, a, b: g.CumSum(g.Identity(a), np.array(1)),
    "DepthToSpace": lambda g, a, b: g.DepthToSpace(g.SpaceToDepth(image(g, a), blocksize=2), blocksize=2),
    "Div": lambda g, a, b: g.Div(a, positive(g, b)),
    "Einsum": lambda g, a, b: g.Einsum(image(g, a), image(g, b), equation="abij,abkj->ik"),
    "Equal": lambda g, a, b: real(g, g.Equal(g.Floor(a), g.Floor(b))),
    "GatherElements": lambda g, a, b: g.Add(g.GatherElements(b, g.ArgMax(a, axis=1), axis=1), a),
    "GeluByTanh": lambda g, a, b: g.Gelu(a, approximate="tanh"),
    "GroupNormalization": lambda g, a, b: g.GroupNormalization(
        g.Unsqueeze(a, ints(2)), (4,), (4,), num_groups=2, epsilon=0.1
    ),
    "InstanceNormalization": lambda g, a, b: g.InstanceNormalization(image(g, a), (1,), (1,)),
    "MatMul": lambda g, a, b: g.MatMul(g.Transpose(image(g, a), perm=[0, 1, 3, 2]), image(g, b)),
    "OneHot": lambda g, a, b: g.OneHot(g.ArgMax(a, axis=1), np.array(4), [0.0, 1.0]),
    "Pad": lambda g, a, b: g.Pad(g.Flatten(a), ints(0, 1, 0, -1), 0.5),
    "Pow": lambda g, a, b: g.Pow(positive(g, a), [-1.5, 0.3, 2.0, 3.0]),
    "PowOfBoth": lambda g, a, b: g.Pow(positive(g, a), small(g, b)),
    "Powers": lambda g, a, b: g.Pow(a, [2.0, 3.0, 4.0, 1.0]),
    "PRelu": lambda g, a, b: g.PRelu(a, (4,)),
    "Resize": lambda g, a, b: mixed(g, g.Resize(image(g, a), "", [1.0, 1.0, 2.0, 2.0], mode="linear"), 16),
    "ScatterND": lambda g, a, b: g.ScatterND(a, ints(0, 2)[None], g.GatherND(b, ints(0, 1)[None])),
    "Silu": lambda g, a, b: g.Mul(a, g.Sigmoid(a)),
    "Tile": lambda g, a, b: mixed(g, g.Trilu(g.Tile(g.Expand(g.Squeeze(a), ints(2, 4)), ints(2, 1))), 16),
}


def random_graph(seed, depth=3):
    """With the names of its recipes. Consecutive seeds take each recipe in turn, as the first."""
    random, names = np.random.default_rng(seed), list(RECIPES)
    size = 1 + int(random.integers(2))
    graph = Graph((1, size), opset=24, seed=seed)
    chosen = [names[seed % len(names)], *random.choice(names, depth - 1).tolist()]
    rows = [mixed(graph, "x", size) for _ in range(2)]
    for name in chosen:
        rows.append(mixed(graph, RECIPES[name](graph, rows[-1], rows[random.integers(len(rows) - 1)])))
    graph.MatMul(graph.Add(rows[-1], rows[random.integers(len(rows) - 1)]), (4, 1))
    return graph, chosen


def sampled_outputs(network):
    """On a dense grid over the inputs from -1 to 1."""
    axes = [np.linspace(-1, 1, 10_001 if network.input_size == 1 else 151)] * network.input_size
    return network.evaluate(np.stack(np.meshgrid(*axes), -1).reshape(-1, len(axes)))[:, 0]
