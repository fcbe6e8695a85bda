"""Symbolic axes, masks, categories, computed filters and traced gradients, as the exporters write them."""

import csv
import itertools
from contextlib import nullcontext

import numpy as np
import onnx
import pytest
import torch
from skl2onnx import to_onnx
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from torch import nn
from torch.nn import functional

import rsb
from onnx_graphs import ML, Graph, ints, read_and_compare
from rsb.formats.onnx import read_network
from rsb.formats.onnx.saturation import sums_saturate

pytestmark = pytest.mark.filterwarnings("ignore")  # the exporters warn about their own internals
both_exporters = pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])


def exported(module, inputs, folder, dynamo, **options):
    torch.onnx.export(module.eval(), inputs, path := folder / "network.onnx", dynamo=dynamo, verbose=False, **options)
    return path


def written(folder, lower, upper, outputs, unsafe):
    lines = [
        f"(declare-const X_{at} Real)(assert (<= {a} X_{at} {b}))"
        for at, (a, b) in enumerate(zip(lower, upper, strict=True))
    ]
    lines += [f"(declare-const Y_{at} Real)" for at in range(outputs)]
    (path := folder / "p.vnnlib").write_text("\n".join([*lines, f"(assert {unsafe})"]))
    return path


def assert_decided(network, folder, lower, upper, values, room=0.05):
    """No output leaves its value by more than `room`, and some input of the box gives them all."""
    ends = [(at, value - room, value + room) for at, value in enumerate(np.ravel(values).tolist())]
    outside = " ".join(f"(<= Y_{at} {least}) (>= Y_{at} {most})" for at, least, most in ends)
    inside = " ".join(f"(<= {least} Y_{at} {most})" for at, least, most in ends)
    for unsafe, verdict in (f"(or {outside})", "unsat"), (f"(and {inside})", "sat"):
        assert rsb.verify(network, written(folder, lower, upper, len(ends), unsafe), max_work=1e10).verdict == verdict


def around(*tensors, radius=1e-3, fixed=()):
    flat = [(one.double().numpy().ravel(), radius * (at not in fixed)) for at, one in enumerate(tensors)]
    return (np.concatenate([values + side * reach for values, reach in flat]) for side in (-1, 1))


def test_the_samples_get_their_answers(shared):
    with open((folder := shared / "faults/models") / "expected.csv") as file:
        for network, specification, verdict in list(csv.reader(file))[1:]:
            is_refused = network == "quantised.onnx" and sums_saturate()
            with pytest.raises(rsb.InputError, match="saturate") if is_refused else nullcontext():
                assert rsb.verify(folder / network, folder / specification, max_work=2e10).verdict == verdict, network


@both_exporters
def test_symbolic_axes(tmp_path, dynamo):
    torch.manual_seed(0)
    module, image = (
        nn.Sequential(nn.Conv2d(2, 2, 2), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        torch.rand(1, 2, 3, 4),
    )
    axes = {0: "batch", 2: "height", 3: "width"}
    how = {"dynamic_shapes": (axes,)} if dynamo else {"dynamic_axes": {"x": axes}}
    network = exported(module, (torch.rand(2, 2, 5, 6),), tmp_path, dynamo, input_names=["x"], **how)
    (lower, upper), value = around(image), module(image)[0, 0].item()
    path = written(tmp_path, lower, upper, 2, f"(<= {value - 0.005} Y_0 {value + 0.005})")
    with pytest.raises(rsb.InputError, match=r"network.onnx: 24 inputs fit .* height=2, width=6 or .*; pass --shape"):
        rsb.verify(network, path)
    assert rsb.verify(network, path, shape=(1, 2, 3, 4)).verdict == "sat"
    assert rsb.verify(network, path, shape={"x": (1, 2, 6, 2)}).verdict == "unsat"
    with pytest.raises(
        rsb.InputError, match=r"\[1, 3, 2, 4\] does not fit input 'x', which is \[batch, 2, height, width\]"
    ):
        rsb.verify(network, path, shape=(1, 3, 2, 4))
    unsafe = [([[1, 0], [-1, 0]], [value + 0.005, 0.005 - value])]
    assert rsb.verify_box(network, image - 1e-3, image + 1e-3, unsafe).verdict == "sat"
    with pytest.raises(rsb.InputError, match=r"symbolic axes 0 \(batch\), 2 \(height\), 3 \(width\)"):
        rsb.verify_box(network, 0, 1, unsafe)

    places = (",".join(map(str, place)) for place in np.ndindex(image.shape))
    asserts = (
        f"(assert (>= X[{at}] {a:.9f}))(assert (<= X[{at}] {b:.9f}))"
        for at, a, b in zip(places, lower, upper, strict=True)
    )
    declaration = (
        "(vnnlib-version <2.0>)(declare-network f (declare-input X real [1,2,3,4]) (declare-output Y real [1,2]))"
    )
    path.write_text(f"{declaration}{''.join(asserts)}(assert (>= Y[0,0] {value + 0.005:.9f}))")
    assert rsb.verify(network, path).verdict == "unsat"

    square = torch.rand(1, 2, 2, 2)  # a window fits nothing else
    assert_decided(network, tmp_path, *around(square), module(square).detach())


@pytest.mark.parametrize(
    "shape, outputs, found",
    [
        (("batch", "time", 2), 2, 3),
        ((None, None, 2), 2, 3),
        (("time", "batch", 2), 6, 1),
        (("time", 1, 2), 6, 1),
        (("batch", "time", 2), 4, 3),
        (("n", "n", 2), 4, 2),
    ],
)
def test_the_number_of_inputs_gives_a_length(tmp_path, shape, outputs, found):
    (graph := Graph(shape)).ReduceSum("x", ints(1))
    ones = np.ones(outputs * found)
    assert_decided(graph.model(), tmp_path, ones - 1e-3, ones, np.full(outputs, found))


@pytest.mark.parametrize("declared, fits", [("4", True), ("2,2", True), ("1,4", True), ("5", False)])
def test_a_query_may_join_or_split_axes(tmp_path, declared, fits):
    (graph := Graph((1, 1, 2, 2))).ReduceSum("x", keepdims=0)
    places = [",".join(map(str, place)) for place in np.ndindex(*map(int, declared.split(",")))]
    text = f"(vnnlib-version <2.0>)(declare-network f (declare-input X real [{declared}]) (declare-output Y real [1]))"
    text += "".join(f"(assert (>= X[{at}] 0.0))(assert (<= X[{at}] 1.0))" for at in places)
    (tmp_path / "p").write_text(f"{text}(assert (>= Y[0] 3.9))")
    if fits:
        assert rsb.verify(graph.model(), tmp_path / "p").witness.tensors["X"].shape == tuple(
            map(int, declared.split(","))
        )
    else:
        with pytest.raises(rsb.InputError, match=r"declared as \[5\], but the model's 'x' is \[1, 1, 2, 2\]"):
            rsb.verify(graph.model(), tmp_path / "p")


class Masked(nn.Module):
    """One output for each way to mask."""

    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(2, 1, batch_first=True)

    def forward(self, x, mask):
        is_padding, lowest, scores = mask == 0, torch.finfo(x.dtype).min, x @ x.transpose(1, 2)
        is_later = torch.ones(3, 3, dtype=torch.bool).triu(1)
        added = (1 - mask[:, None].to(x.dtype)) * lowest
        results = [
            self.attention(x, x, x, key_padding_mask=is_padding, attn_mask=is_later)[0],
            functional.scaled_dot_product_attention(*[x[:, None]] * 3, attn_mask=~is_padding[:, None, None])[:, 0],
            (scores.masked_fill(is_padding[:, None], -torch.inf) / 2).softmax(-1) @ x,
            (scores + added).softmax(-1) @ x,
            torch.max(scores + added, torch.tensor(lowest)).softmax(-1) @ x,
            (scores + (added + is_later * lowest)).softmax(-1) @ x,
            (scores + added + torch.full((3, 3), -torch.inf).triu(1)).transpose(1, 2).softmax(1).transpose(1, 2) @ x,
            (scores + (1 - mask[:, None]) * -1e9).softmax(-1) @ x,
            x.masked_fill(is_padding[..., None], -torch.inf).amax(1, keepdim=True).expand(1, 3, 2),
        ]
        weights = mask[..., None] / mask.sum()
        return torch.stack([(result * weights).sum() for result in results])


@both_exporters
def test_a_fixed_mask_is_a_constant(tmp_path, dynamo):
    torch.manual_seed(0)
    module, x, mask = Masked(), torch.randn(1, 3, 2), torch.tensor([[1, 1, 0]])
    network = exported(module, (x, torch.ones_like(mask)), tmp_path, dynamo)
    assert_decided(network, tmp_path, *around(x, mask, fixed=[1]), module(x, mask).detach())


def test_so_are_fixed_elements_of_one_input_and_of_several_networks(tmp_path):
    graph = Graph((1, 6))
    scores, mask = graph.Split("x", axis=1, num_outputs=2, outputs=2)
    graph.Softmax(graph.Add(scores, graph.Where(graph.Equal(mask, 0.0), -np.inf, 0.0)))
    lower, upper = [0, 0, 0, 1, 0, 1], [0.01, 5, 0.01, 1, 0, 1]
    assert_decided(graph.model(), tmp_path, lower, upper, [0.5, 0, 0.5])
    assert rsb.verify_box(graph.model(), lower, upper, [([0, -1, 0], -0.01)]).verdict == "unsat"
    text = "(vnnlib-version <2.0>)"
    text += "".join(
        f"(declare-network {f} (declare-input {x} real [6]) (declare-output {y} real [3]))"
        for f, x, y in ("fXY", "gAB")
    )
    for name, masks in ("X", (1, 0, 1)), ("A", (1, 1, 0)):
        ends = enumerate([(0, 0.01)] * 3 + [(mask, mask) for mask in masks])
        text += "".join(f"(assert (>= {name}[{at}] {a:.2f}))(assert (<= {name}[{at}] {b:.2f}))" for at, (a, b) in ends)
    for limit, verdict in (0.51, "unsat"), (0.49, "sat"):
        (tmp_path / "q").write_text(f"{text}(assert (>= (- Y[2] B[2]) {limit}))")
        assert rsb.verify({"f": graph.model(), "g": graph.model()}, tmp_path / "q").verdict == verdict


@pytest.mark.parametrize("lowest", [-np.inf, float(np.finfo(np.float32).min)])
def test_a_masked_action_is_never_taken(lowest):
    graph = Graph((1, 4))
    graph.ArgMax(graph.Add("x", graph.Where(graph.input("legal", (1, 4), bool), 0.0, lowest)), axis=1)
    lower, upper = [0, 5, 0, 5, 1, 0, 1, 0], [1, 6, 1, 6, 1, 0, 1, 0]
    verdicts = [rsb.verify_box(graph.model(), lower, upper, [([[1], [-1]], [at, -at])]).verdict for at in range(4)]
    assert verdicts == ["sat", "unsat", "sat", "unsat"]


def test_the_lowest_float32_is_a_plain_number_where_it_cannot_be_a_mask():
    lowest, graph = float(np.finfo(np.float32).min), Graph((2, 2))
    graph.ArgMax(graph.Where(np.array([[1, 0], [1, 1]], bool), "x", lowest), axis=1)
    assert read_network(graph.model()).replay(np.array([0, 1, 0, 1])).tolist() == [0, 1]
    graph = Graph((1, 2))
    scores = graph.Where(np.array([1, 0], bool), "x", lowest)
    for _ in range(7):
        scores = graph.Mul(scores, 1e-5)
    graph.ReduceMax(graph.Add(scores, "x"))
    assert rsb.verify_box(graph.model(), [0, 4000], [1, 5000], [([-1], -100)]).verdict == "sat"


@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax"])
def test_a_softmax_of_a_fixed_input(tmp_path, operator):
    graph = Graph((1, 2))
    graph.Mul("x", getattr(graph, operator)(graph.input("z", (1, 2))))
    share = 0.5 if operator == "Softmax" else np.log(0.5)
    assert_decided(graph.model(), tmp_path, [1, 2, 3, 3], [1.01, 2.01, 3, 3], [share, 2 * share])


@pytest.mark.parametrize("fixed, divisor", [(2.0**-24, 1.0), (1.0, 2.0**30)])
def test_exact_arithmetic_does_not_round_what_follows_from_a_fixed_input(fixed, divisor):
    graph = Graph((1,))
    total = graph.Cast(graph.Add(graph.Div(graph.input("z", (1,)), divisor), 1.0), to=onnx.TensorProto.FLOAT)
    graph.Add("x", total)
    assert (
        rsb.verify_box(graph.model(), [0, fixed], [1, fixed], [([-1], -2 - 2.0**-31)], arithmetic="exact").verdict
        == "unknown"
    )


@pytest.mark.parametrize("shape", [("steps", "N", 1), (None, None, 1)])
def test_a_first_axis_is_not_guessed_to_be_the_batch(tmp_path, shape):
    (graph := Graph(shape)).CumSum("x", np.int64(0))
    with pytest.raises(rsb.InputError, match="several ways"):
        rsb.verify(graph.model(), written(tmp_path, [0] * 3, [1] * 3, 3, "(>= Y_2 2)"))


def test_categories_far_apart(tmp_path):
    (graph := Graph((1, 1), dtype=np.int64)).OneHotEncoder("x", cats_int64s=[100, 2000, 90000], zeros=0, domain=ML)
    unsafe = "(and (or (= X_0 100) (= X_0 2000) (= X_0 90000)) (<= (+ Y_0 Y_1 Y_2) 0.5))"
    assert rsb.verify(graph.model(), written(tmp_path, [0], [10**5], 3, unsafe)).verdict == "unsat"


def test_the_sign_of_a_rounding_error_is_not_zero():
    graph = Graph((1, 1))
    graph.Sign(graph.Sub(graph.Sub(graph.Add("x", 1000.0), 1000.0), "x"))
    assert rsb.verify_box(graph.model(), 0.1, 0.9, [([-1], -0.5), ([1], -0.5)]).verdict == "sat"


def test_an_input_that_differs_between_regions_is_no_constant(tmp_path):
    graph = Graph((1,))
    graph.Add("x", graph.input("z", (1,)))
    path = written(tmp_path, [0, 0], [1, 9], 1, "(and (or (= X_1 0) (= X_1 5)) (>= Y_0 5.5))")
    assert rsb.verify(graph.model(), path).verdict == "sat"


@pytest.mark.parametrize(
    "encoder",
    [OneHotEncoder(), OneHotEncoder(handle_unknown="ignore"), OneHotEncoder(drop="first"), OrdinalEncoder()],
    ids=["error", "ignore", "drop", "ordinal"],
)
def test_categories_that_are_fixed_or_free(tmp_path, encoder):
    random = np.random.default_rng(0)
    rows = np.column_stack([random.normal(size=60), random.integers(3, 6, 60), random.choice([10, 40], 60)]).astype(
        np.float32
    )
    columns = ColumnTransformer([("numbers", StandardScaler(), [0]), ("categories", encoder, [1, 2])])
    pipeline = make_pipeline(columns, Ridge()).fit(rows, rows[:, 0] + 3 * (rows[:, 1] == 4) + rows[:, 2] / 10)
    model = to_onnx(pipeline, rows[:1])
    assert_decided(model, tmp_path, [0, 4, 40], [0.01, 4, 40], pipeline.predict(np.float32([[0, 4, 40]])))
    most = pipeline.predict(np.float32([[1, category, 10] for category in (3, 4, 5)])).max()
    for limit, verdict in (most + 0.01, "unsat"), (most - 0.01, "sat"):
        assert rsb.verify_box(model, [0, 3, 10], [1, 5, 10], [([-1], -limit)], integer=[0, 1, 0]).verdict == verdict


def test_a_category_that_fails_the_run_is_not_proved_and_one_operator_set_will_do():
    for zeros, verdict in (1, "unsat"), (0, "unknown"):
        (graph := Graph((1, 1), dtype=np.int64)).OneHotEncoder("x", cats_int64s=[1, 2, 4], zeros=zeros, domain=ML)
        model = graph.model()
        del model.opset_import[0]
        assert rsb.verify_box(model, 1, 4, [([-1, -1, -1], -1.5)]).verdict == verdict
        assert rsb.verify_box(model, 1, 2, [([1, 1, 1], 0.5)]).verdict == "unsat"


class Perturbed(nn.Module):
    def __init__(self):
        super().__init__()
        self.image, self.norm = torch.randn(1, 2, 4, 3), nn.BatchNorm2d(2)
        self.norm.running_mean.normal_()

    def forward(self, weight, bias, x):
        first = functional.conv2d(self.image, weight, bias, stride=(2, 1), padding=1, groups=2)
        first = functional.batch_norm(first, self.norm.running_mean, self.norm.running_var, bias + 1, bias)
        both = (
            functional.conv2d(x, weight, dilation=(2, 1)),
            functional.conv_transpose2d(first.relu(), weight, stride=2),
        )
        return torch.cat([result.flatten()[::5] for result in both])


@both_exporters
def test_computed_filters(tmp_path, dynamo):
    torch.manual_seed(0)
    module, inputs = Perturbed(), (torch.randn(2, 1, 2, 2), torch.randn(2), torch.randn(1, 1, 4, 4))
    read_and_compare(network := exported(module, inputs, tmp_path, dynamo))
    for fixed in (), [2]:
        assert_decided(network, tmp_path, *around(*inputs, fixed=fixed), module(*inputs).detach())


class Gradient(nn.Module):
    def __init__(self, gate):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.second, self.gate = nn.Linear(2, 8), nn.Linear(8, 8), gate

    def forward(self, x):
        second = self.second((first := self.first(x)).relu())
        slope = self.gate(self.gate(x.sum() + 3, second) @ self.second.weight, first)
        return ((slope + self.gate(slope, first)) @ self.first.weight * x).sum()


@both_exporters
@pytest.mark.parametrize("arithmetic", ["rounded", "exact"])
def test_gates_on_one_value_are_one_neuron_however_they_are_spelt(tmp_path, dynamo, arithmetic):
    gates = itertools.cycle(
        [lambda g, z: torch.where(z.relu() <= 0, 0.0, g), lambda g, z: g * z.relu().sign(), lambda g, z: g * (z > 0)]
    )
    costs = []
    for gate in (lambda g, z: g * (z > 0)), (lambda g, z: next(gates)(g, z)):
        path = exported(module := Gradient(gate), (torch.zeros(1, 2),), tmp_path, dynamo)
        most = max(module(point[None]).item() for point in torch.cartesian_prod(*[torch.linspace(-1, 1, 15)] * 2))
        result = rsb.verify_box(path, -1, 1, [([-1], -most - 0.3)], arithmetic=arithmetic, max_work=1e10)
        layers = read_and_compare(path, arithmetic=arithmetic).layers
        steps = [layer for layer in layers if layer.activation == "step"]
        assert (
            result.verdict == "unsat"
            and sum(int((layer.weight.data < 0).any()) * len(layer.bias) for layer in steps) <= 24
        )
        costs.append(result.subproblems)
    assert costs[1] <= 2 * costs[0] + 10


def test_gates_on_sums_that_may_round_apart_stay_apart():
    graph = Graph((1, 2))
    sums = [graph.MatMul("x", [[0.1], [0.3]]) for _ in range(2)]
    graph.Concat(*(graph.Cast(graph.Greater(one, 0.0), to=onnx.TensorProto.FLOAT) for one in (*sums, sums[0])), axis=1)
    for arithmetic, count in ("rounded", 2), ("exact", 1):
        assert sum(len(layer.bias) for layer in read_network(graph.model(), arithmetic=arithmetic).layers) == count


@pytest.mark.parametrize("arithmetic", ["rounded", "exact"])
@pytest.mark.parametrize(
    "build, limit",
    [
        (lambda g: g.Where(g.Greater("x", 0.0), g.Log("x"), -5.0), -4),
        (lambda g: g.Max(g.Log(g.Relu("x")), -10.0), -9),
        (lambda g: g.Pow("x", 65.0), -0.5),
        (lambda g: g.Where(g.Less("x", 0.0), -5.0, g.Sqrt("x")), -4),
    ],
)
def test_a_branch_that_is_undefined_hides_no_counterexample(build, limit, arithmetic):
    build(graph := Graph((1, 1)))
    assert rsb.verify_box(graph.model(), -2, -1, [([1], limit)], arithmetic=arithmetic).verdict == "sat"


def test_a_high_power_takes_a_negative_base():
    (graph := Graph((1, 1))).Pow("x", 65.0)
    assert rsb.verify_box(graph.model(), -1.1, -1, [([-1], 0.9)]).verdict == "unsat"
