"""Quantised networks against onnxruntime at each level of optimisation.

Most weights keep to 7 bits, so that no sum saturates on a processor without VNNI.
"""

from contextlib import nullcontext
from functools import partial

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

import rsb
from onnx_graphs import Graph, ints
from rounding.networks import LEVELS, session
from rounding.trials import importing_once, without_attacks
from rsb.formats.onnx import read_network, saturation

U8, I8, IMAGE = np.uint8, np.int8, (1, 2, 4, 4)


def snapped(g, tensor, scale=0.02, zero=U8(128), **axis):  # noqa: B008 (a number)
    return g.DequantizeLinear(g.QuantizeLinear(tensor, scale, zero, **axis), scale, zero, **axis)


def weights(g, *shape, scale=0.01, **axis):
    return g.DequantizeLinear(g.random.integers(-63, 64, shape, I8), scale, np.zeros(np.shape(scale), I8), **axis)


def built(make, shape=(1, 4), opset=21):
    g = Graph(shape, opset)
    return g.model(make(g))


def runs(model, points):
    """[levels, points, outputs]"""
    shape = [axis.dim_value for axis in model.graph.input[0].type.tensor_type.shape.dim]
    name, runtimes = model.graph.input[0].name, [session(model, level) for level in LEVELS]
    return np.array([[one.run(None, {name: x.reshape(shape)})[0].ravel() for x in points] for one in runtimes], float)


def assert_bounds_hold(model, size, margin, radius=0.05):
    random = np.random.default_rng(0)
    centre = random.uniform(-1, 1, size)
    points = np.float32(centre + radius * np.clip(random.uniform(-2, 2, (200, size)), -1, 1))
    outputs = runs(model, points)
    ask = partial(rsb.verify_box, model, points.min(axis=0), points.max(axis=0), max_subproblems=16)
    with importing_once(), without_attacks():
        for row in np.eye(outputs.shape[-1])[:2] * [[1], [-1]]:
            extreme = (outputs @ row).max()
            assert ask([(-row, -extreme)]).verdict != "unsat"
            assert ask([(-row, -extreme - margin)]).verdict == "unsat"


def dense(g):
    hidden = g.Relu(g.Gemm("x", (8, 4), (8,), transB=1))
    skipped = g.Add(g.LeakyRelu(g.Add(g.MatMul(hidden, (8, 8)), (8,))), hidden)
    return g.Gemm(g.Concat(skipped, g.Mul(g.Sigmoid(hidden), hidden), axis=1), (16, 2), (2,))


def convolutional(g):
    maps = g.Relu(g.Conv("x", (2, 2, 3, 3), (2,), pads=[1] * 4))
    maps = g.MaxPool(g.Add(g.Conv(maps, (2, 2, 1, 1)), maps), kernel_shape=[2, 2], strides=[2, 2])
    pooled = g.GlobalAveragePool(g.AveragePool(maps, kernel_shape=[2, 1]))
    return g.Gemm(g.Flatten(pooled), (2, 2), (2,))


class Samples(quantization.CalibrationDataReader):
    def __init__(self, shape):
        self.rest = iter(np.random.default_rng(1).uniform(-1, 1, (32, *shape)).astype(np.float32))

    def get_next(self):
        return next(({"x": sample} for sample in self.rest), None)


def statically(folder, make, shape, form, **options):
    model = onnx.shape_inference.infer_shapes(built(make, shape))
    form, path = quantization.QuantFormat[form], folder / "quantised.onnx"
    quantization.quantize_static(model, path, Samples(shape), form, reduce_range=True, **options)
    return onnx.load(path)


@pytest.mark.parametrize(("make", "shape"), [(dense, (1, 4)), (convolutional, IMAGE)])
@pytest.mark.parametrize(
    ("form", "codes", "per_channel"),
    [("QDQ", "QInt8", False), ("QDQ", "QUInt8", True), ("QOperator", "QUInt8", True)],
)
def test_what_the_static_quantiser_writes(tmp_path, make, shape, form, codes, per_channel):
    options = {"activation_type": quantization.QuantType[codes], "per_channel": per_channel}
    model = statically(tmp_path, make, shape, form, **options)
    spread = np.ptp(runs(model, [feeds.astype(np.float32) for feeds in Samples(shape).rest]))
    assert_bounds_hold(model, np.prod(shape), spread / 4, radius=0.01)


@pytest.mark.parametrize(
    "make",
    [
        lambda g, x: g.Gelu(x),
        lambda g, x: g.Softplus(g.Erf(x)),
        lambda g, x: g.LayerNormalization(x, (8,), (8,)),
        lambda g, x: g.Flatten(g.InstanceNormalization(g.Reshape(x, ints(1, 2, 4)), (2,), (2,))),
    ],
)
def test_operators_that_have_no_integer_kernel(tmp_path, make):
    model = statically(tmp_path, lambda g: g.Gemm(make(g, g.Gemm("x", (4, 8), (8,))), (8, 2), (2,)), (1, 4), "QDQ")
    spread = np.ptp(runs(model, [feeds.astype(np.float32) for feeds in Samples((1, 4)).rest]))
    assert_bounds_hold(model, 4, spread / 2, radius=0.01)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])
def test_fake_quantisation(tmp_path, dynamo):
    torch = pytest.importorskip("torch")

    class Faked(torch.nn.Sequential):
        def forward(self, x):
            x = torch.fake_quantize_per_tensor_affine(x, 0.02, 64, 0, 127)
            for layer, zero in zip(self, (0, 128), strict=True):
                scales, zeros = torch.linspace(0.01, 0.02, len(layer.bias)), torch.zeros(len(layer.bias)).int()
                weight = torch.fake_quantize_per_channel_affine(layer.weight, scales, zeros, 0, -128, 127)
                x = torch.nn.functional.linear(x, weight, layer.bias)
                x = torch.fake_quantize_per_tensor_affine(x if zero else x.relu(), 0.01, zero, 0, 255)
            return x

    torch.manual_seed(0)
    module, file = Faked(torch.nn.Linear(4, 8), torch.nn.Linear(8, 2)).eval(), tmp_path / "faked.onnx"
    torch.onnx.export(module, (torch.zeros(1, 4),), file, dynamo=dynamo, verbose=False)
    assert_bounds_hold(onnx.load(file), 4, 0.08)


def rounded_bias(g, combine):
    """The sum's unit is 1/8, so a run may take 0.05 for 0, and 0.2 for 0.25."""
    operands = snapped(g, "x", 0.5), weights(g, 4, 2, scale=0.25)
    return snapped(g, combine(*operands, [0.05, 0.2]), 0.04)


def far_from_zero(g):
    """QLinearAdd rounds the products of the zero points, which are thousands of times the result."""
    left, right = snapped(g, "x", 9.7, U8(251)), snapped(g, g.Neg("x"), 9.7003, U8(247))
    return snapped(g, g.Add(left, right), 0.00021)


def tie(g):
    return snapped(g, g.Mul(snapped(g, "x", 1.0), 0.5), 1.0)


ONE_RUN_DIFFERS = {
    "a float bias": (lambda g: rounded_bias(g, g.Gemm), 0),
    "a float bias that is added": (lambda g: rounded_bias(g, lambda x, w, b: g.Add(g.MatMul(x, w), b)), 0),
    "a tie": (tie, 1),
    "QLinearAdd": (far_from_zero, 30),
}


@pytest.mark.parametrize("name", ONE_RUN_DIFFERS)
def test_no_run_on_a_single_point_is_ruled_out(name):
    make, size = ONE_RUN_DIFFERS[name]
    network = read_network(model := built(make))
    points = np.float32(size * np.random.default_rng(0).uniform(-1, 1, (100, 4)))
    outputs = runs(model, points)
    assert np.abs(outputs - network.evaluate(points.astype(float))).max() > 1e-4
    lower, upper, _ = network.rounding.on(points.astype(float), points.astype(float)).of(network.output.slots)
    assert ((outputs >= lower.T) & (outputs <= upper.T)).all()


def test_exact_arithmetic_rounds_ties_to_even():
    points = np.array([[-3.0, -1, 1, 3]])
    assert read_network(built(tie), arithmetic="exact").evaluate(points).tolist() == [[-2, 0, 0, 2]]


def test_each_channel_has_its_own_scale_and_zero_point():
    model = built(lambda g: snapped(g, "x", [0.002, 0.03], I8([100, -7]), axis=-3), IMAGE)
    assert_bounds_hold(model, 32, 0.07)


@pytest.mark.parametrize(
    ("make", "neurons"),
    [
        (lambda g: snapped(g, "x"), 3),
        (lambda g: snapped(g, g.Relu("x"), zero=U8(0)), 3),
        (lambda g: snapped(g, g.Relu("x"), zero=U8(1)), 4),
        (lambda g: snapped(g, g.Clip("x", 0.0, 6.0), zero=I8(-128)), 3),
        (lambda g: snapped(g, g.Clip("x", 0.0, 0.5), zero=I8(-128)), 5),
        (lambda g: snapped(g, g.Flatten(snapped(g, "x"))), 3),
        (lambda g: snapped(g, g.Flatten(snapped(g, "x")), 0.03), 6),
    ],
)
def test_what_a_quantiser_makes_redundant_costs_no_neurons(make, neurons):
    assert sum(len(layer.bias) for layer in read_network(built(make)).layers) == 4 * neurons


def between(g, operator, *operands, scale=0.05, **attributes):
    return snapped(g, operator(snapped(g, "x"), *operands, **attributes), scale)


def pooled_past_the_edge(g):
    return between(g, g.AveragePool, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1, count_include_pad=1)


REFUSED = {
    "float weights": lambda g: between(g, g.Conv, (2, 2, 1, 1)),
    "float weights that": lambda g: snapped(g, g.Add(g.MatMul(snapped(g, "x"), (4, 4)), (4,))),
    "MatMulNBits": lambda g: g.MatMul("x", weights(g, 4, 4)),
    "second input": lambda g: g.MatMul(weights(g, 4, 4), "x"),
    "two quantisers": lambda g: between(g, g.Identity),
    "in a row": lambda g: between(g, g.Mul, 1.0),
    "Softmax.*nodes_to_exclude": lambda g: between(g, g.Softmax),
    "ceil_mode": pooled_past_the_edge,
    "INT32 bias": lambda g: between(g, g.Conv, weights(g, 2, 2, 1, 1), g.DequantizeLinear(np.int32([5, 9]), 0.001)),
    "overflow INT32": lambda g: between(g, g.Conv, weights(g, 2, 2, 1, 1), [1e6, 0.0]),
    "each output channel": lambda g: between(g, g.Conv, weights(g, 2, 2, 1, 1, scale=[0.01, 0.02], axis=1)),
    "alpha": lambda g: g.Gemm(snapped(g, g.Reshape("x", ints(8, 4))), weights(g, 4, 4), alpha=0.5),
    "so much finer": lambda g: snapped(g, g.Mul(coarse := snapped(g, "x", 9.0), coarse), 1e-4),
    "computes its scale": lambda g: snapped(g, "x", g.Div(1.0, 49.0)),
    "near a tie": lambda g: g.Add("x", snapped(g, g.Div([0.3] * 4, 3.0), 0.2)),
    "must lie between": lambda g: snapped(g, "x", -0.02),
    "do not fit axis 1": lambda g: snapped(g, "x", [0.1] * 3, U8([0] * 3)),
    "need a zero point": lambda g: g.Add("x", g.DequantizeLinear(I8([1]), 0.1)),
    "8 bits": lambda g: snapped(g, "x", zero=np.uint16(0)),
    "block_size": lambda g: snapped(g, "x", block_size=2),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_no_allowance_covers_is_refused(message):
    with pytest.raises(rsb.InputError, match=message):
        read_network(built(REFUSED[message], IMAGE))


def pair(codes, zero=0):
    """Only inputs that are far larger than the importer's samples have large codes."""
    g = Graph((1, 2), 21)
    weight = g.DequantizeLinear(codes.reshape(2, 1), 0.01, codes.dtype.type(zero))
    return g.model(snapped(g, g.MatMul(snapped(g, "x", 100.0, U8(0)), weight), 300.0, U8(0)))


def test_the_probe_tells_whether_this_processor_saturates():
    outputs = runs(pair(I8([127, 127])), np.float32([[20000, 20000]]))
    assert outputs.min() == (32700 if saturation.sums_saturate() else 50700)


@pytest.mark.parametrize(
    ("codes", "zero", "is_safe"),
    [(I8([64, -64]), 0, True), (U8([255, 255]), 0, True), (I8([65, 65]), 30, False), (I8([-128, -128]), 0, False)],
)
def test_weights_that_may_saturate_are_refused_where_they_would(monkeypatch, codes, zero, is_safe):
    monkeypatch.setattr(saturation, "sums_saturate", lambda: False)
    assert read_network(pair(codes, zero)).output_size == 1
    monkeypatch.setattr(saturation, "sums_saturate", lambda: True)
    with nullcontext() if is_safe else pytest.raises(rsb.InputError, match=r"saturate.*reduce_range"):
        read_network(pair(codes, zero))


def test_exact_arithmetic_reads_what_only_the_optimiser_changes():
    model, point = built(REFUSED["two quantisers"]), np.float32([[0.13, -0.4, 0.9, 7]])
    assert np.allclose(read_network(model, arithmetic="exact").evaluate(point.astype(float)), runs(model, point)[0])
