"""Queries with their networks: types, shapes, several networks, products, and the result files."""

import json
import os
import pickle
import random
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

import rsb
from onnx_graphs import ML, Graph, ints
from rsb.cli import main
from rsb.formats.queries import read_query
from rsb.instances import load_suite
from rsb.instances.digests import instance_digests
from tiny import Tiny, specification

UNIT = "(and (>= X[0] 0.0) (<= X[0] 1.0))"
SQUARE = "(and (>= X[0] -1.0) (<= X[0] 1.0) (>= X[1] -1.0) (<= X[1] 1.0))"
SAME_INPUTS = "(and (== A[0] X[0]) (== X[1] A[1]))"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def declared(name, inputs, outputs, relation=""):
    """From tensors such as `X real [2]`. One that ends in a quoted name is hidden."""
    lines = [f"(declare-input {tensor})" for tensor in inputs]
    lines += [f"(declare-{'hidden' if tensor.endswith(chr(34)) else 'output'} {tensor})" for tensor in outputs]
    return f"(declare-network {name} {relation} {' '.join(lines)})\n"


def query(networks, *asserts):
    Path("q.vnnlib").write_text(f"(vnnlib-version <2.0>)\n{networks}" + "".join(f"(assert {a})\n" for a in asserts))
    return "q.vnnlib"


def single(kind="float32", inputs="[1]", outputs="[1]"):
    return declared("f", [f"X {kind} {inputs}"], [f"Y {kind} {outputs}"])


def pair(relation="", kind="float32"):
    return single(kind, "[2]") + declared("g", [f"A {kind} [2]"], [f"B {kind} [1]"], relation)


def clipped(shape=(1,), top=1.0, dtype=np.float32):
    graph = Graph(shape, dtype=dtype)
    graph.Clip("x", 0.0, top)
    return graph.model()


def ramp(slope=1.0, opset=19):
    """relu(slope * x0 + x1)."""
    graph = Graph((1, 2), opset)
    graph.Relu(graph.MatMul("x", [[slope], [1.0]]))
    graph.nodes[0].name = "the same in every model"
    return graph.model()


def run(model, *inputs):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(
        None, {slot.name: x.reshape(slot.shape) for slot, x in zip(session.get_inputs(), inputs, strict=True)}
    )


def verdict(networks, path):
    return rsb.verify(networks, path, timeout=60).verdict


def read_result(path):
    """The headers and tensors of a result file, by the rules of the standard."""
    lines = Path(path).read_text().splitlines()
    assert lines.pop(0) == "sat"
    headers, tensors = [], {}
    while lines:
        headers.append(lines.pop(0))
        name, kind, shape = re.fullmatch(r"(\w+) (\w+) (\[[0-9,]*\])", headers[-1]).groups()
        shape, parse = json.loads(shape), int if "int" in kind else float
        values = [parse(lines.pop(0)) for _ in range(np.prod(shape, dtype=int))]
        tensors[name] = np.array(values, float if kind == "real" else kind).reshape(shape)
    return headers, tensors


@pytest.mark.parametrize(
    ("kind", "top", "goal", "expected"),
    [
        ("float32", 0.7, "(>= Y[0] 0.7)", "sat"),  # float32 has 0.7 a little below, and 0.1 a little above
        ("float32", 0.1, "(> Y[0] 0.1)", "unsat"),
        ("real", 0.7, "(>= Y[0] 0.7)", "unsat"),
        ("Real", 0.1, "(> Y[0] 0.1)", "sat"),
    ],
)
def test_the_declared_type_decides(kind, top, goal, expected):
    assert verdict(clipped(top=top), query(single(kind), UNIT, goal)) == expected


@pytest.mark.parametrize(
    "goal", ["(> (+ Y[0] 100000000.0) 100000000.0)", "(and (> X[0] 0.5) (< X[0] 0.50000006))"], ids=["sum", "interval"]
)
def test_no_witness_that_float32_does_not_confirm(goal):
    assert rsb.verify(clipped(), query(single(), UNIT, goal), max_subproblems=20).verdict != "sat"
    assert verdict(clipped(dtype=np.float64), query(single("float64"), UNIT, goal)) == "sat"


@pytest.mark.parametrize(
    ("networks", "cause"),
    [
        (single("float32", "[2,3]", "[3,2]"), r"X is declared as \[2, 3\], but the model's 'x' is \[3, 2\]"),
        (single("real", "[5]", "[3,2]"), r"X is declared as \[5\]"),
        (single("float32", "[3,2]", "[2,3]"), r"Y is declared as \[2, 3\], but .* is \[3, 2\]"),
        (single("float64", "[3,2]", "[3,2]"), "X is declared as float64, but the model's 'x' is float32"),
        (declared("f", ["X float32 [3,2]"], ["Y int64 [3,2]"]), "Y is declared as int64, but .* is float32"),
        (declared("f", ["X real [3]", "Z real [3]"], ["Y real [6]"]), "f declares 2 input tensors, but .* has 1"),
        (declared("f", ["X real [3,2]"], ['H real [1] "h"', "Y real [3,2]"]), "no node .* has the output 'h'"),
    ],
)
def test_an_ill_typed_query_is_refused(networks, cause):
    with pytest.raises(rsb.InputError, match=rf"^q\.vnnlib, line 2: {cause}"):
        read_query(clipped((3, 2)), query(networks, "(<= 0.0 1.0)"))


def test_axes_of_length_one_need_not_match_and_a_batch_has_the_declared_length():
    assert verdict(clipped((1, 1, 2)), query(single("real", "[2]", "[2]"), SQUARE, "(> Y[1] 1.0)")) == "unsat"
    fixed = "(== X[0,0] 0.25)", "(== X[1,0] 3.0)"
    witness = rsb.verify(clipped(("batch", 1)), query(single("real", "[2,1]", "[2,1]"), *fixed)).witness
    assert witness.tensors["Y"].tolist() == [[0.25], [1.0]]


def test_result_file_has_every_declared_tensor_in_order(capsys):
    graph = Graph((2, 2))
    hidden = graph.Relu("x")
    model = graph.model([graph.Transpose(hidden), graph.ReduceSum(hidden, ints(0, 1), keepdims=0)])
    onnx.save(model, "n.onnx")
    tensors = [f'H float32 [2, 2] "{hidden}"', "Y float32 [2, 2]", "S float32 []"]
    box = [f"(and (>= X[{i},{j}] -1.0) (<= X[{i},{j}] {i + 2 * j}.1))" for i in (0, 1) for j in (0, 1)]
    path = query(declared("f", ["X float32 [2, 2]"], tensors), *box, "(>= S 6.0)", "(>= H[0,1] 2.0)")
    assert main(["verify", "n.onnx", path, "--result", "out.txt", "--json"]) == 0
    headers, found = read_result("out.txt")
    assert headers == ["X float32 [2,2]", "H float32 [2,2]", "Y float32 [2,2]", "S float32 []"]
    transposed, total = run(model, found["X"])
    assert (found["Y"] == transposed).all() and (found["H"] == transposed.T).all() and found["S"] == total >= 6
    assert json.loads(capsys.readouterr().out)["witness"]["tensors"] == {n: t.tolist() for n, t in found.items()}


def test_a_hidden_tensor_may_be_an_output_too():
    model = clipped()
    networks = declared("f", ["X real [1]"], [f'H real [1] "{model.graph.output[0].name}"', "Y real [1]"])
    assert verdict(model, query(networks, UNIT, "(> H[0] (+ Y[0] 0.1))")) == "unsat"


def test_a_real_input_is_written_inside_its_box():
    onnx.save(clipped(), "n.onnx")
    assert main(["verify", "n.onnx", query(single("Real"), "(== X[0] 0.1)"), "--result", "out.txt"]) == 0
    assert Path("out.txt").read_text() == "sat\nX real [1]\n0.1\nY real [1]\n0.10000000149011612\n"


@pytest.mark.parametrize(("opset", "relation"), [(19, "(isomorphic-to f)"), (9, "")])
def test_two_networks_on_one_input(opset, relation):
    networks = {"g": ramp(1.25, opset), "f": ramp()}
    assert verdict(networks, query(pair(relation), SQUARE, SAME_INPUTS, "(> B[0] (+ Y[0] 0.26))")) == "unsat"
    path = query(pair(relation), SQUARE, SAME_INPUTS, "(> B[0] (+ Y[0] 0.24))")
    assert read_query(networks, path).network.input_size == 2
    witness = rsb.verify(networks, path).witness
    x, y, a, b = witness.tensors.values()
    assert (x == a).all() and y == run(networks["f"], x)[0] and b == run(networks["g"], a)[0] and b > y + 0.24
    assert (witness.inputs.tolist(), witness.outputs.tolist()) == ([*x, *a], [*y, *b])


def test_a_conversion_that_changes_a_network_is_refused(monkeypatch):
    monkeypatch.setattr(onnx.version_converter, "convert_version", lambda model, opset: ramp(3.0))
    with pytest.raises(rsb.InputError, match="their outputs change in a common operator set"):
        read_query({"f": ramp(), "g": ramp(2.0, opset=9)}, query(pair(), SQUARE, SAME_INPUTS))


@pytest.mark.parametrize(("slope", "expected"), [(1.0, "unsat"), (-1.0, "sat")])
def test_monotonicity_needs_one_file_and_no_second_box(slope, expected):
    related = "(and (>= X[0] A[0]) (>= A[0] -1.0) (== X[1] A[1]))"
    assert (
        verdict(ramp(slope), query(pair("(equal-to f)", "real"), SQUARE, related, "(< Y[0] (- B[0] 0.01))")) == expected
    )


@pytest.mark.parametrize(
    ("networks", "relation", "cause"),
    [
        (ramp(), "", "line 3: no model was given for the network g; name each, as in f=FILE g=FILE"),
        ({"f": ramp(), "h": ramp()}, "", "a model was given for 'h', but the networks are f, g"),
        ({"f": ramp(), "g": ramp(2.0)}, "(equal-to f)", "line 3: g is equal-to f, but their models differ"),
        ({"f": ramp(), "g": "absent.onnx"}, "", "^absent.onnx: cannot read"),
    ],
    ids=["too few", "unknown", "not equal", "absent"],
)
def test_models_must_fit_the_declared_networks(networks, relation, cause):
    with pytest.raises(rsb.InputError, match=cause):
        read_query(networks, query(pair(relation), SQUARE, SAME_INPUTS))


@pytest.fixture
def two_files():
    onnx.save(ramp(), "a.onnx")
    onnx.save(ramp(1.25), "b.onnx")
    return query(pair("(isomorphic-to f)"), SQUARE, SAME_INPUTS, "(> B[0] (+ Y[0] 0.2))")


def test_two_networks_on_the_command_line(two_files, capsys):
    assert main(["verify", "g=b.onnx", "f=a.onnx", two_files]) == 0
    assert capsys.readouterr().out.startswith("sat\n")
    for arguments, cause in (
        (["a.onnx", "b.onnx", two_files], "needs a name of its own"),
        (["f=a.onnx", "f=b.onnx", two_files], "needs a name of its own"),
        (["f=a.onnx", "g=b.onnx", two_files, "--result", "b.onnx"], "would overwrite an input"),
    ):
        assert main(["verify", *arguments]) == 1
        assert cause in capsys.readouterr().err


def test_two_networks_in_the_competition(two_files):
    script = Path(__file__).parents[2] / "vnncomp" / "run_instance.sh"
    environment = os.environ | {"RSB": str(Path(sys.executable).with_name("rsb"))}
    listed = "[('f', 'a.onnx'), ('g', 'b.onnx')]"
    subprocess.run([script, "v1", "test", listed, two_files, "out.txt", "300"], check=True, env=environment)
    assert read_result("out.txt")[0] == ["X float32 [2]", "Y float32 [1]", "A float32 [2]", "B float32 [1]"]


def test_two_networks_in_a_suite(two_files):
    Path("instances.csv").write_text(f""""[('f', 'a.onnx'), ('g', 'b.onnx')]",{two_files},10\n""")
    [instance] = load_suite("instances.csv")
    network, prop = pickle.loads(pickle.dumps(instance.load()))
    point = np.array([1.0, 0.0])
    assert instance.name == "a.onnx+b.onnx/q.vnnlib"
    assert prop.regions[0].goals[0].is_met(point, network.replay(point))
    before = instance_digests([instance])
    onnx.save(ramp(2.0), "b.onnx")
    assert instance_digests([instance]) != before


def test_inputs_and_outputs_of_several_types():
    graph = Graph((2,))
    total = graph.Add("x", graph.Cast("n", to=TensorProto.FLOAT))
    model = graph.model([total, graph.Cast(total, to=TensorProto.DOUBLE)])
    model.graph.input.insert(0, helper.make_tensor_value_info("n", TensorProto.INT32, [1]))
    onnx.save(model, "n.onnx")
    networks = declared("f", ["N int32 [1]", "X float32 [2]"], ["Y float32 [2]", "Z float64 [2]"])
    box = "(and (>= N[0] -5) (<= N[0] 5) (>= X[0] 0.0) (<= X[0] 0.25) (== X[1] X[0]))"
    assert verdict(model, query(networks, box, "(and (>= Z[1] 2.5) (<= Z[1] 2.75))")) == "unsat"
    assert main(["verify", "n.onnx", query(networks, box, "(== Y[1] 2.0)"), "--result", "out.txt"]) == 0
    assert Path("out.txt").read_text().startswith("sat\nN int32 [1]\n2\nX float32 [2]\n0.0\n0.0\nY float32 [2]\n2.0\n")


@pytest.mark.parametrize(
    ("term", "most"),
    [("(* X_0 Y_0)", 2), ("(* X_1 (- 1 X_1))", 0.25), ("(- (* Y_0 Y_0 X_0) (* 3 (+ X_0 1) X_1))", 6)],
)
def test_products_in_version_1(term, most):
    Path("p.vnnlib").write_text(specification(2, 1, f"(>= {term} {most + 0.01})"))
    assert verdict(ramp(), "p.vnnlib") == "unsat"
    Path("p.vnnlib").write_text(specification(2, 1, f"(>= {term} {most - 0.01})"))
    witness = rsb.verify(ramp(), "p.vnnlib", timeout=60).witness
    assert witness.outputs.tolist() == run(ramp(), witness.inputs.astype(np.float32))[0][0].tolist()


def random_term(rng, depth):
    """The same term in VNN-LIB and in Python."""
    if depth == 0 or rng.random() < 0.2:
        return (rng.choice(["X[0]", "X[1]", "Y[0]", "A[0]", "A[1]", "B[0]", "0.5", "-2.0"]),) * 2
    sign, (a, first), (b, second) = rng.choice("+-**"), random_term(rng, depth - 1), random_term(rng, depth - 1)
    return f"({sign} {a} {b})", f"({first} {sign} {second})"


@pytest.mark.parametrize("seed", range(12))
def test_the_joined_network_and_its_goals_agree_with_the_query(seed):
    rng = random.Random(seed)
    models = {name: Tiny.random(seed + index, (2, 3, 1)).model() for index, name in enumerate("fg")}
    terms = [random_term(rng, 3) for _ in range(3)]
    formula = "(or (<= {} 0.1) (and (> {} 0.1) (< {} A[1])))".format(*(text for text, _ in terms))
    tied = "(and (== A[1] X[0]) (>= A[0] -1.0) (<= A[0] 1.0))"
    joined = read_query(models, query(pair(kind="real"), SQUARE, tied, formula))
    for point in np.random.default_rng(seed).uniform(-1, 1, (30, 3)).astype(np.float32):
        values = {"X": point[:2], "A": point[[2, 0]]}
        values |= {"Y": run(models["f"], values["X"])[0][0], "B": run(models["g"], values["A"])[0][0]}
        first, second, third = (eval(python, dict(values)) for _, python in terms)
        inputs = point.astype(float)
        outputs = joined.network.evaluate(inputs[None])[0]
        regions = [
            region for region in joined.prop.regions if (np.clip(inputs, region.lower, region.upper) == inputs).all()
        ]
        met = any(replace(goal, confirm=None).is_met(inputs, outputs) for region in regions for goal in region.goals)
        assert met == (first <= 0.1 or (second > 0.1 and third < point[0]))


def with_a_default_slope(slope):
    """leaky(x0 + x1), through a local function whose attribute has a default."""
    graph, leaky = Graph((1, 2)), helper.make_node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.append(onnx.AttributeProto(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT))
    graph.Leaky(graph.MatMul("x", [[1.0], [1.0]]), domain="local")
    model, defaults = graph.model(), [helper.make_attribute("slope", slope)]
    model.functions.append(
        helper.make_function("local", "Leaky", ["a"], ["b"], [leaky], model.opset_import, attribute_protos=defaults)
    )
    model.opset_import.append(helper.make_opsetid("local", 1))
    return model


def with_branches(slope):
    """slope * (x0 + x1), in a branch that reads a tensor from outside and has a weight of its own."""
    graph = Graph((1, 2))
    total, result = graph.MatMul("x", [[1.0], [1.0]]), helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    then, otherwise = (
        helper.make_graph(
            [helper.make_node("Mul", [total, "k"], ["y"])], "branch", [], [result],
            [helper.make_tensor("k", TensorProto.FLOAT, [], [factor])],
        )
        for factor in (slope, 9.0)
    )  # fmt: skip
    graph.If(np.array(True), then_branch=then, else_branch=otherwise)
    return graph.model()


@pytest.mark.parametrize("build", [with_a_default_slope, with_branches])
def test_joined_networks_keep_their_own_functions_and_branches(build):
    joined = read_query({"f": build(0.5), "g": build(0.25)}, query(pair(), SQUARE, SAME_INPUTS)).network
    assert joined.evaluate(np.array([[-1.0, -1.0]])).tolist() == [[-1.0, -0.5]]
    assert joined.replay(np.array([-1.0, -1.0])).tolist() == [-1.0, -0.5]


def named_classes(names, is_looked_up):
    """The first name if x0 is the larger, and a map from each name to its input."""
    graph = Graph((1, 2))
    label, scores = graph.LinearClassifier(
        "x", coefficients=[1.0, 0, 0, 1], intercepts=[0.0, 0], classlabels_strings=names, domain=ML, outputs=2
    )
    if is_looked_up:
        label = graph.ArrayFeatureExtractor(np.array(names, object), graph.ArgMax(scores, axis=1), domain=ML)
    model = graph.model([label, graph.ZipMap(scores, classlabels_strings=names, domain=ML)])
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.STRING
    return model


@pytest.mark.parametrize("is_looked_up", [False, True])
def test_joined_classifiers_number_their_own_class_names(is_looked_up):
    networks = {"f": named_classes(["no", "yes"], is_looked_up), "g": named_classes(["yes", "no"], is_looked_up)}
    both = "".join(
        declared(name, [f"{x} real [2]"], [f"{y} real [1]", f"{p} real [2]"]) for name, x, y, p in ("fXYP", "gABQ")
    )
    joined = read_query(networks, query(both, SQUARE, SAME_INPUTS)).network
    assert joined.replay(np.array([0.25, 0.5])).tolist() == [1, 0.25, 0.5] * 2
    assert verdict(networks, query(both, SQUARE, SAME_INPUTS, "(>= Y[0] 1.0)", "(>= P[0] (+ Q[1] 0.1))")) == "unsat"
    assert verdict(networks, query(both, SQUARE, SAME_INPUTS, "(>= Y[0] 1.0)", "(>= B[0] 1.0)")) == "sat"
