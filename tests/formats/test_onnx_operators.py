"""Each operator and attribute, and random graphs of them, against onnxruntime."""

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from onnx_graphs import ML, Graph, ints, read_and_compare

IMAGE = (1, 4, 7, 6)
CUBE = (2, 3, 4)
POSITIVE = [0.5, 1.0, 2.0, 3.0]
LOWEST = np.iinfo(np.int64).min


def case(operator, shape, *inputs, opset=19, **attributes):
    """One node. It reads "x" first, unless `inputs` place it elsewhere."""
    if not any(isinstance(value, str) and value == "x" for value in inputs):
        inputs = ("x", *inputs)
    return pytest.param(operator, shape, inputs, opset, attributes, id="-".join([operator, *attributes]))


WINDOWS = [
    {},
    {"strides": [2, 3]},
    {"pads": [1, 0, 2, 1]},
    {"dilations": [2, 3]},
    {"strides": [2, 2], "pads": [1, 1, 0, 1], "dilations": [2, 1]},
    {"auto_pad": "VALID", "strides": [2, 2]},
    {"auto_pad": "SAME_UPPER", "strides": [3, 1]},
    {"auto_pad": "SAME_LOWER", "strides": [3, 1]},
]
POOL_WINDOWS = [
    *WINDOWS,
    {"ceil_mode": 1, "strides": [3, 3]},
    {"ceil_mode": 1, "strides": [3, 3], "pads": [1, 1, 0, 0]},
    {"ceil_mode": 1, "strides": [4, 4], "pads": [1, 1, 2, 1]},
]
SPREADS = [
    *WINDOWS,
    {"strides": [3, 2], "output_padding": [2, 1], "pads": [1, 0, 0, 1]},
    {"strides": [2, 2], "dilations": [2, 2]},
    {"strides": [4, 4], "auto_pad": "SAME_UPPER"},
    {"strides": [2, 2], "auto_pad": "SAME_LOWER", "output_padding": [1, 1]},
    {"strides": [2, 2], "output_shape": [14, 9]},
    {"strides": [2, 2], "output_shape": [16, 13]},
    {"strides": [2, 2], "output_shape": [14, 9], "auto_pad": "SAME_UPPER"},
]
COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
SAMPLINGS = [
    *({"nearest_mode": mode} for mode in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")),
    {"mode": "linear"},
    {"mode": "cubic"},
    {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
]
RESIZINGS = [("", [1.0, 1.0, 2.0, 0.6]), ("", [1.0, 1.0, 1.7, 0.5]), ("", "", ints(1, 4, 1, 11))]
CROP = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0, "axes": [2, 3]}
MASK = np.array([True, False, True])[:, None]

CASES = [
    *(case(name, CUBE, shape) for name in ("Add", "Sub", "Mul", "Div") for shape in [(), (3, 1), (2, 1, 1, 4)]),
    *(case(name, CUBE, (4,), "x") for name in ("Add", "Sub", "Mul")),
    *(case(name, CUBE) for name in ("Relu", "Sigmoid", "Tanh", "LeakyRelu", "Neg", "Identity", "Dropout", "Clip")),
    case("Add", CUBE, "x", "x"),
    case("Sub", CUBE, "x", "x"),
    case("Mul", CUBE, [0.0, 1.0, 0.0, 2.0]),
    case("Sum", CUBE, "x", (4,), "x"),
    case("Gemm", (2, 3), (3, 4)),
    case("Gemm", (2, 3), (4, 3), (4,), transB=1, alpha=0.5, beta=-2.0),
    case("Gemm", (3, 3), (3, 3), (3, 1), transA=1),
    case("Gemm", (2, 3), (3, 4), "x", (4, 2), transA=1, transB=1),
    case("Gemm", (3, 3), (3, 3), (3, 3), "x", beta=3.0),
    *(case("MatMul", a, b) for a, b in [((4,), (4, 3)), (CUBE, (4,)), (CUBE, (4, 5)), ((3, 4), (2, 4, 5))]),
    *(case("MatMul", b, a, "x") for a, b in [((3, 4), (4,)), ((3,), CUBE), ((5, 3), CUBE), ((4,), (4,))]),
    *(case("Conv", IMAGE, (3, 4, 3, 2), (3,), **window) for window in WINDOWS),
    case("Conv", (2, 4, 5, 5), (6, 2, 3, 3), group=2, kernel_shape=[3, 3]),
    case("Conv", IMAGE, (4, 1, 3, 3), group=4),
    case("Conv", IMAGE, (2, 4, 1, 1), (2,), pads=[2, 2, 2, 2]),
    case("Conv", (1, 2, 9), (3, 2, 3), (3,), strides=[2], pads=[1, 0]),
    case("Conv", (1, 2, 4, 3, 4), (2, 2, 2, 2, 3)),
    *(case("ConvTranspose", IMAGE, (4, 3, 3, 2), (3,), **spread) for spread in SPREADS),
    case("ConvTranspose", (2, 4, 3, 3), (4, 3, 2, 2), group=2, kernel_shape=[2, 2]),
    case("ConvTranspose", (1, 2, 5), (2, 3, 4), strides=[2]),
    case("ConvTranspose", (1, 2, 2, 3, 2), (2, 1, 2, 2, 3), strides=[1, 2, 3]),
    *(
        case("Resize", IMAGE, *resizing, coordinate_transformation_mode=mode, **sampling)
        for resizing in RESIZINGS
        for mode in COORDINATES
        for sampling in SAMPLINGS
    ),
    *(
        case("Resize", IMAGE, "", "", ints(3, 9), axes=[2, 3], mode=mode, antialias=1, exclude_outside=exclude)
        for mode in ("linear", "cubic")
        for exclude in (0, 1)
    ),
    *(
        case("Resize", IMAGE, "", "", ints(4, 9), axes=[3, 2], keep_aspect_ratio_policy=policy)
        for policy in ("not_larger", "not_smaller")
    ),
    *(
        case("Resize", IMAGE, [0.2, -0.3, 1.4, 0.8], "", ints(5, 4), mode=mode, **CROP)
        for mode in ("nearest", "linear")
    ),
    case("Resize", IMAGE, [], [1.0, 1.0, 1.5, 0.5], coordinate_transformation_mode="tf_half_pixel_for_nn", opset=11),
    case("Resize", CUBE, "", [1.5, 2.0, 0.5], mode="linear"),
    *(case("Resize", IMAGE, [1.0, 1.0, 1.5, 0.6], mode=mode, opset=10) for mode in ("nearest", "linear")),
    *(case("Upsample", IMAGE, [1.0, 1.0, 2.0, 1.5], mode=mode, opset=9) for mode in ("nearest", "linear")),
    case("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 3.0], opset=7),
    *(case(name, CUBE) for name in ("Abs", "HardSigmoid", "Min", "Max", "Mean", "Trilu")),
    case("HardSigmoid", CUBE, alpha=-0.7, beta=0.1),
    *(case(name, CUBE, (3, 1), "x", (2, 1, 1, 4)) for name in ("Min", "Max", "Mean")),
    case("Max", CUBE, [-np.inf, -1e30, 0.0, 1.0]),
    case("Min", CUBE, [np.inf, 1e30, 0.0, 1.0]),
    case("Min", CUBE, np.inf),
    *(case(name, CUBE, ints(-1, 0), keepdims=0) for name in ("ReduceMin", "ReduceL1")),
    *(case("CumSum", CUBE, np.array(-2), exclusive=a, reverse=b) for a in (0, 1) for b in (0, 1)),
    case("Tile", CUBE, ints(2, 1, 3)),
    *(case("DepthToSpace", (2, 8, 2, 3), blocksize=2, mode=mode) for mode in ("DCR", "CRD")),
    case("SpaceToDepth", (2, 2, 4, 6), blocksize=2),
    *(case("Trilu", CUBE, np.array(offset), upper=upper) for offset in (-1, 2) for upper in (0, 1)),
    case("GatherElements", CUBE, ints(2, -1, 0, 1, 1, 0).reshape(1, 2, 3), axis=1),
    case("GatherND", CUBE, ints(1, -1, 0, 1).reshape(2, 2)),
    case("GatherND", CUBE, ints(2, 0, 1, 1).reshape(2, 2, 1), batch_dims=1),
    case("ScatterND", CUBE, ints(1, -1, 0, 1).reshape(2, 2), (2, 4)),
    case("ScatterND", (2, 4), CUBE, ints(1, -1, 0, 1).reshape(2, 2), "x"),
    *(case(name, CUBE, (3, 1)) for name in ("Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal")),
    *(case(name, CUBE) for name in ("ArgMax", "ArgMin", "Round", "ThresholdedRelu", "ReduceLogSumExp")),
    *(case("ArgMax", (2, length, 2), axis=1, keepdims=0) for length in (1, 2, 3, 5, 6, 7, 8)),
    case("ThresholdedRelu", CUBE, alpha=-0.5),
    *(case("Cast", CUBE, to=target) for target in (TensorProto.INT64, TensorProto.BOOL)),
    case("Scaler", (2, 3), offset=[1.0, 2.0, 3.0], scale=[0.5, -1.0, 2.0], domain=ML),
    case("Scaler", (3,), offset=[1.0], scale=[0.5], domain=ML),
    case("Binarizer", (2, 3), threshold=0.5, domain=ML),
    case("Imputer", (2, 3), imputed_value_floats=[1.0], replaced_value_float=np.nan, domain=ML),
    *(case("Normalizer", (2, 3), norm=norm, domain=ML) for norm in ("L1", "L2", "MAX")),
    case("ArrayFeatureExtractor", CUBE, ints(3, 0), domain=ML),
    case("LinearRegressor", (3, 2), coefficients=POSITIVE, intercepts=[1.0, -1.0], targets=2, domain=ML),
    case("LinearRegressor", (4,), coefficients=POSITIVE, domain=ML),
    case("SVMRegressor", (2, 4), coefficients=POSITIVE, rho=[0.5], kernel_params=[0.0] * 3, domain=ML),
    case("Where", CUBE, MASK, "x", (4,)),
    case("Where", (4,), MASK, 2.0, "x"),
    *(case("MaxPool", IMAGE, kernel_shape=[3, 2], **window) for window in POOL_WINDOWS),
    *(
        case("AveragePool", IMAGE, kernel_shape=[3, 2], count_include_pad=include, **window)
        for window in POOL_WINDOWS
        for include in (0, 1)
    ),
    case("MaxPool", (2, 2, 9), kernel_shape=[5], storage_order=1),
    case("MaxPool", IMAGE, kernel_shape=[1, 1], strides=[2, 2]),
    case("AveragePool", (2, 2, 9), kernel_shape=[4], opset=7),
    case("GlobalAveragePool", IMAGE),
    case("GlobalMaxPool", IMAGE),
    *(case(name, CUBE, ints(-1, 0), keepdims=0) for name in ("ReduceMean", "ReduceSum", "ReduceMax")),
    case("ReduceMean", CUBE),
    case("ReduceMean", CUBE, axes=[1], opset=13),
    case("ReduceSum", CUBE, noop_with_empty_axes=1),
    case("BatchNormalization", IMAGE, (4,), (4,), (4,), POSITIVE, epsilon=0.1, momentum=0.5),
    case("BatchNormalization", (1, 4), (4,), (4,), (4,), [1e-5, 1e-4, 1.0, 2.0], spatial=1, opset=7),
    case("LeakyRelu", CUBE, alpha=-1.5),
    case("PRelu", IMAGE, (4, 1, 1)),
    *(case("Clip", CUBE, *bounds) for bounds in [(-1.0, 0.5), (0.3,), ("", 0.3), (1.0, -1.0), (-1e30, 1.0)]),
    case("Clip", CUBE, -np.inf, 1.0),
    case("Clip", CUBE, min=-0.5, max=1.0, opset=9),
    case("Dropout", CUBE, ratio=0.3, opset=9, outputs=2),
    case("Dropout", CUBE, 0.3, np.array(False), seed=1),
    case("Cast", CUBE, to=TensorProto.DOUBLE),
    case("Transpose", CUBE),
    case("Transpose", CUBE, perm=[1, 2, 0]),
    case("Expand", (3, 1), ints(2, 1, 4)),
    case("Gather", CUBE, ints(2, -1, 0, 0).reshape(2, 2), axis=-2),
    case("Gather", CUBE, np.array(1)),
    case("Slice", CUBE, starts=[1, -3], ends=[9, -1], axes=[1, 2], opset=9),
    case("Slice", CUBE, ints(0, 1), ints(1, 3)),
    case("Slice", CUBE, ints(-1), ints(LOWEST), ints(-1), ints(-2)),
    case("Slice", CUBE, ints(-9), ints(LOWEST), ints(1), ints(-1)),
    case("Concat", CUBE, "x", (2, 1, 4), "x", axis=-2),
    case("Pad", CUBE, pads=[0, 1, 0, 1, 0, 2], value=1.5, opset=9),
    case("Pad", CUBE, ints(0, -1, 1, 0, 1, -2)),
    case("Pad", CUBE, ints(1, 2), 2.0, ints(-1)),
    *(case("Pad", CUBE, ints(0, 1, 2, 0, 2, 1), mode=mode) for mode in ("reflect", "edge", "wrap")),
]


@pytest.mark.parametrize(("operator", "shape", "inputs", "opset", "attributes"), CASES)
def test_operator(tmp_path, operator, shape, inputs, opset, attributes):
    graph = Graph(shape, opset)
    getattr(graph, operator)(*inputs, **attributes)
    read_and_compare(graph.save(tmp_path))


@pytest.mark.parametrize(
    ("operator", "shape", "inputs", "opset", "attributes"),
    [
        *(case("Flatten", CUBE, axis=axis) for axis in (0, 2, 3, -1)),
        case("Flatten", CUBE),
        case("Reshape", CUBE, ints(0, -1, 2)),
        case("Reshape", CUBE, ints(4, 6), allowzero=1),
        case("Squeeze", (1, 3, 1, 2)),
        case("Squeeze", (1, 3, 1, 2), ints(-2)),
        case("Squeeze", (1, 3, 1, 2), axes=[0], opset=11),
        case("Unsqueeze", CUBE, ints(-1, 1)),
        case("Unsqueeze", CUBE, axes=[0], opset=11),
        case("ReduceSum", CUBE, ints(1)),
        case("ReduceSum", CUBE, ints(1), keepdims=0),
        case("GlobalAveragePool", IMAGE),
    ],
)
def test_shape_of_result(tmp_path, operator, shape, inputs, opset, attributes):
    graph = Graph(shape, opset)
    result = getattr(graph, operator)(*inputs, **attributes)
    read_and_compare(graph.save(tmp_path, [result, graph.Cast(graph.Shape(result), to=TensorProto.FLOAT)]))


@pytest.mark.parametrize(
    ("opset", "inputs", "attributes"),
    [(11, (), {"split": [1, 5]}), (13, (), {}), (13, (ints(4, 2),), {}), (18, (), {"num_outputs": 2})],
)
def test_split_and_several_outputs(tmp_path, opset, inputs, attributes):
    graph = Graph((2, 6), opset)
    first, second = graph.Split("x", *inputs, axis=1, outputs=2, **attributes)
    assert read_and_compare(graph.save(tmp_path, [second, graph.Relu(first)])).output_size == 12


def test_uneven_split(tmp_path):
    graph = Graph((7,))
    assert read_and_compare(graph.save(tmp_path, graph.Split("x", num_outputs=3, outputs=3)[2])).output_size == 1


def test_shape_chain(tmp_path):
    graph = Graph(("batch", 3, 4))
    batch = graph.Unsqueeze(graph.Gather(graph.Shape("x"), np.array(0)), ints(0))
    minus_one = graph.Div(graph.Neg(graph.Shape("x", start=1, end=-1)), graph.Constant(value_ints=[2]))
    graph.MatMul(graph.Reshape("x", graph.Concat(batch, minus_one, axis=0)), (12, 2))
    assert read_and_compare(graph.save(tmp_path)).input_shape == (1, 3, 4)


def test_constant_subgraphs_are_folded(tmp_path):
    g = Graph((1, 4))
    twos = g.ConstantOfShape(ints(4), value=numpy_helper.from_array(np.array([2], np.float32)))
    scale = g.Where(g.Equal(twos, POSITIVE), g.Reciprocal(g.Sqrt(twos)), g.Log(g.Pow(g.Exp(twos), 1.5)))
    shift = g.Sum(g.Floor((4,)), g.Ceil((4,)), g.Relu((4,)), g.Tanh((4,)), g.Clip((4,), 0.0), g.ReduceMax((3,)))
    shift = g.Add(shift, g.Range(2.0, 0.2, -0.5))
    weights = g.MatMul(g.Transpose(g.Pad((2, 4), ints(1, 0, 0, 0))), (3, 2))
    scaled = g.Div(g.Mul(g.Add("x", shift), scale), g.Cast(g.Size("x"), to=TensorProto.FLOAT))
    g.Gemm(scaled, weights, g.Constant(value_float=0.5))
    assert read_and_compare(g.save(tmp_path)).layers == ()


@pytest.mark.parametrize("head", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize(
    ("shape", "opset", "attributes"), [((1, 5), 19, {}), ((5, 1), 13, {"axis": 0}), ((1, 2, 3), 11, {})]
)
def test_head(tmp_path, head, shape, opset, attributes):
    graph = Graph(shape, opset)
    graph.Identity(graph.Flatten(getattr(graph, head)(graph.Mul("x", shape), **attributes)))
    read_and_compare(graph.save(tmp_path), head)


def layer_sizes(network):
    return [len(layer.bias) for layer in network.layers]


def test_pooling_comes_before_a_relu_that_only_it_reads(tmp_path):
    graph = Graph((1, 1, 4, 4))
    relu = graph.Relu("x")
    pool = graph.MaxPool(relu, kernel_shape=[2, 2], strides=[2, 2])
    assert layer_sizes(read_and_compare(graph.save(tmp_path, pool))) == [8, 4, 4]
    assert layer_sizes(read_and_compare(graph.save(tmp_path, [pool, relu]))) == [16, 8, 4]


def test_a_convolution_merges_the_taps_that_upsampling_repeats(tmp_path):
    graph = Graph((1, 1, 4, 4))
    graph.Conv(graph.Resize("x", "", [1.0, 1.0, 2.0, 2.0]), (1, 1, 3, 3))
    assert set(np.diff(read_and_compare(graph.save(tmp_path)).output.weight.indptr)) == {4}


def test_a_clamp_takes_one_neuron_for_each_finite_bound(tmp_path):
    graph = Graph((3,))
    graph.Min(graph.Max("x", -1.0, [-2.0, 0.0, -3.0]), [np.inf, 1.0, 2.0])
    network = read_and_compare(graph.save(tmp_path))
    assert layer_sizes(network) == [3, 2]
    assert network.output.weight.nnz == 3


def test_extremes_of_computed_tensors(tmp_path):
    g = Graph((2, 3))
    g.Max("x", g.Min(g.MatMul("x", (3, 1)), g.Neg("x"), g.MatMul("x", (3, 3))), 0.0)
    read_and_compare(g.save(tmp_path))


def test_arithmetic_on_shapes_stays_whole(tmp_path):
    g = Graph((2, 3, 4))
    shape, most = g.Shape("x"), ints(np.iinfo(np.int64).max)
    four = g.Mod(g.Neg(g.ReduceProd(shape)), ints(7))
    three = g.Abs(g.Mod(g.Neg(g.Min(g.ReduceProd(shape), most)), ints(7), fmod=1))
    two = g.Gather(g.CumSum(shape, np.array(0)), g.Reshape(g.NonZero(ints(1, 0)), ints(1)))
    g.Transpose(g.Reshape("x", g.Concat(four, two, three, axis=0)))
    assert read_and_compare(g.save(tmp_path)).outputs[0].shape == (3, 2, 4)


def test_overlapping_windows_share_neurons(tmp_path):
    graph = Graph((1, 1, 8))
    graph.MaxPool("x", kernel_shape=[4])
    assert layer_sizes(read_and_compare(graph.save(tmp_path))) == [7, 5]


def test_a_large_leaky_layer_takes_two_neurons_instead_of_a_skip(tmp_path, monkeypatch):
    graph = Graph((1, 3))
    graph.PRelu(graph.MatMul("x", (3, 4)), (4,))
    assert layer_sizes(read_and_compare(graph.save(tmp_path))) == [4]
    monkeypatch.setattr("rsb.formats.onnx.activations._MOST_WEIGHTS_IN_A_SKIP", 11)
    network = read_and_compare(graph.save(tmp_path))
    assert layer_sizes(network) == [8]
    assert network.output.weight[:, :3].nnz == 0


def test_nodes_that_the_output_ignores_are_dropped(tmp_path):
    graph = Graph((1, 3))
    graph.Sin(graph.Relu("x"))
    graph.Sigmoid("x")
    assert [layer.activation for layer in read_and_compare(graph.save(tmp_path)).layers] == ["sigmoid"]


def test_a_branch_read_only_for_its_shape_adds_no_neurons(tmp_path):
    graph = Graph((1, 3))
    graph.Expand("x", graph.Shape(graph.Exp(graph.Relu(graph.Transpose("x")))))
    assert read_and_compare(graph.save(tmp_path)).layers == ()


def test_nodes_out_of_order(tmp_path):
    graph = Graph((1, 3))
    output = graph.Relu(graph.MatMul("x", (3, 2)))
    graph.nodes.reverse()
    assert layer_sizes(read_and_compare(graph.save(tmp_path, output))) == [2]


@pytest.mark.parametrize("seed", range(60))
def test_random_graph(tmp_path, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr("rsb.formats.onnx.product._MULTIPLICATIONS_PER_BLOCK", 100)
    g, random = Graph((1, 2, 4, 4), seed=seed), np.random.default_rng(seed)
    same = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1]}
    shape_keeping = [
        lambda a, b: g.Relu(a),
        lambda a, b: g.Tanh(a),
        lambda a, b: g.LeakyRelu(a, alpha=0.2),
        lambda a, b: g.Clip(a, -1.0, 2.0),
        lambda a, b: g.Add(a, b),
        lambda a, b: g.Sub(a, g.GlobalAveragePool(b)),
        lambda a, b: g.Mul(a, (2, 1, 4)),
        lambda a, b: g.Transpose(a, perm=[0, 1, 3, 2]),
        lambda a, b: g.MatMul((4, 4), a),
        lambda a, b: g.Conv(g.Concat(a, b, axis=1), (2, 4, 3, 2), (2,), **same),
        lambda a, b: g.MaxPool(a, **same),
        lambda a, b: g.AveragePool(a, **same),
        lambda a, b: g.Reshape(g.Gemm(g.Flatten(a), (32, 32), (32,), alpha=0.2), g.Shape(b)),
    ]
    tensors = ["x"]
    for choice in random.integers(len(shape_keeping), size=8):
        tensors.append(shape_keeping[choice](tensors[-1], str(random.choice(tensors))))
    read_and_compare(g.save(tmp_path))
