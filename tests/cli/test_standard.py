"""The command line of VNN-LIB 2.0."""

import json
import os
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from onnx_graphs import Graph
from rsb.cli import main
from rsb.formats.onnx import read_network
from rsb.search import Result
from rsb.support import InputError
from tiny import ABSOLUTE, specification

F = "(declare-network f (declare-input X {0} [1,1]) (declare-output Y {0} [1,1]))"
G = "(declare-network g ({} f) (declare-input A float32 [1,1]) (declare-output B float32 [1,1]))"
BOX = "(assert (>= X[0,0] -0.5)) (assert (<= X[0,0] 1.0))"
BOTH = f"{BOX} (assert (== A[0,0] X[0,0])) (assert (>= B[0,0] 1.0))"
QUERIES = {
    "sat": f"{F.format('float32')} {BOX} (assert (>= Y[0,0] 1.0))",
    "real": f"{F.format('real')} {BOX} (assert (>= Y[0,0] 1.0))",
    "unsat": f"{F.format('real')} {BOX} (assert (>= Y[0,0] 1.5))",
    "double": f"{F.format('float64')} {BOX}",
    "equal": f"{F.format('float32')} {G.format('equal-to')} {BOTH}",
    "two": f"{F.format('float32')} {G.format('isomorphic-to')} {BOTH}",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ABSOLUTE.save("n.onnx")
    for name, text in QUERIES.items():
        Path(name).write_text(f"(vnnlib-version <2.0>) {text}")
    Path("old").write_text(specification(1, 1, "(>= Y_0 1)", lower=-0.5))


@pytest.fixture
def rsb(capsys):
    def run(command, status=0):
        try:
            ended = main(command.split())
        except SystemExit as stop:
            ended = stop.code
        out, error = capsys.readouterr()
        assert ended == status, error
        return out.splitlines(), error.splitlines()

    return run


def assignment(element_type, shape, names):
    return ["sat", *(line for name in names for line in (f"{name} {element_type} {shape}", "1.0"))]


def test_name_and_version(rsb):
    assert rsb("--name") == (["RSB"], [])
    assert rsb("--version") == ([version("rsb")], [])


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        ("sat --network f=n.onnx --timeout 600", assignment("float32", "[1,1]", "XY")),
        ("--network=f=n.onnx real --arithmetic exact", assignment("real", "[1,1]", "XY")),
        ("equal --network f=n.onnx", assignment("float32", "[1,1]", "XYAB")),
        ("two --network g=n.onnx --network f=n.onnx", assignment("float32", "[1,1]", "XYAB")),
        ("old --network any=n.onnx --certificate proof", assignment("real", "[1]", "XY")),
        ("unsat --network f=n.onnx --threads 2 --strategy schedule", ["unsat"]),
    ],
)
def test_the_answer(rsb, arguments, lines):
    assert rsb(f"verify {arguments}") == (lines, [])


@pytest.mark.parametrize(
    ("verdict", "reason", "printed"),
    [("timeout", None, (["timed-out"], [])), ("unknown", "Why", (["unknown"], ["Why"]))],
)
def test_no_answer_is_one_word(rsb, monkeypatch, verdict, reason, printed):
    monkeypatch.setattr("rsb.api.verify", lambda *_, **__: Result(verdict, 0.0, 0.0, 0, 0, reason=reason))
    assert rsb("verify sat --network f=n.onnx") == printed


def test_json_and_the_result_file(rsb):
    lines, _ = rsb("verify sat --network f=n.onnx --result out")
    assert Path("out").read_text().splitlines() == lines
    [line], _ = rsb("verify sat --network f=n.onnx --json")
    assert json.loads(line)["witness"]["tensors"] == {"X": [[1.0]], "Y": [[1.0]]}


@pytest.mark.parametrize(("query", "names", "dtype"), [("equal", "ABXY", np.float32), ("real", "XY", np.float64)])
def test_serialised_assignments(rsb, query, names, dtype):
    assert rsb(f"verify {query} --network f=n.onnx --serialise-assignments my/output") == (["sat"], [])
    assert sorted(os.listdir("my/output")) == [f"{name}.pb" for name in names]
    for name in names:
        values = numpy_helper.to_array(tensor := onnx.load_tensor(f"my/output/{name}.pb"))
        assert (tensor.name, values.dtype, values.tolist()) == (name, dtype, [[1.0]])


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("verify two --network f=n.onnx", 1, "no model was given for the network g"),
        ("verify sat --network f=n.onnx --network g=n.onnx", 1, "a model was given for 'g'"),
        ("verify equal --network f=n.onnx --network g=n.onnx", 1, "takes no --network"),
        ("verify sat --network f=n.onnx --network f=n.onnx", 1, "a name of its own"),
        ("verify sat --network n.onnx", 1, "--network f=n.onnx"),
        ("verify double --network f=n.onnx", 1, "X is declared as float64"),
        ("verify sat --network f=n.onnx --arithmetic exact", 1, "declare X as real"),
        ("verify pipe --network f=n.onnx --arithmetic exact", 1, "only once"),
        ("verify sat --network f=n.onnx --serialise-assignments n.onnx", 1, "n.onnx: File exists"),
        ("verify sat --network f=n.onnx --result n.onnx", 1, "overwrite an input"),
        ("verify n.onnx sat --network f=n.onnx", 2, "unrecognized"),
        ("supports", 2, "is required"),
        ("supports --vnnlib-versions --onnx-operators", 2, "not allowed"),
    ],
)
def test_an_error_is_one_line(rsb, command, status, cause):
    os.mkfifo("pipe")
    out, [error] = rsb(command, status)
    assert (out, cause in error) == ([], True)


def imports(graph):
    try:
        read_network(graph.model())
    except InputError:
        return False
    return True


def test_the_opsets_are_those_that_import(rsb):
    oldest, newest = map(int, rsb("supports --onnx-opset-versions")[0])
    for opset in oldest, newest, newest + 1:
        graph = Graph((1, 2), opset)
        graph.Relu("x")
        assert imports(graph) == (opset <= newest)


@pytest.mark.parametrize("operator", ["Abs", "Relu", "Sigmoid", "Not", "Add", "Div", "Max", "Less"])
def test_an_operators_types_are_those_that_import(rsb, operator):
    listed = {name: types for name, *types in map(str.split, rsb("supports --onnx-operators")[0])}
    assert listed["Constant"] == listed["If"] == []
    for dtype in "bool", "float32", "float64", "int8", "int16", "int32", "uint16":
        graph = Graph((1, 2), dtype=dtype)
        getattr(graph, operator)("x", *[np.ones(2, dtype)] * (operator in ("Add", "Div", "Max", "Less")))
        assert imports(graph) == (dtype in listed[operator]), dtype


def test_each_element_type_can_be_declared(rsb):
    types, _ = rsb("supports --onnx-element-types")
    assert {"real", "float32", "int64"} <= set(types)
    for name in types:
        graph = Graph((1, 1), dtype="float32" if name == "real" else name)
        graph.Identity("x")
        graph.save(Path())
        one = "1" if "int" in name else "1.0"
        Path("q").write_text(f"(vnnlib-version <2.0>) {F.format(name)} (assert (== X[0,0] {one}))")
        assert rsb("verify q --network f=network.onnx")[0] == ["sat", f"X {name} [1,1]", one, f"Y {name} [1,1]", one]


def test_the_widest_theories_hold_together(rsb):
    theories = "hidden-node", "multiple-input-output", "multiple-network", "multiple-node-comparison"
    widest = [rsb(f"supports --{name}-theories")[0][-1] for name in (*theories, "arithmetic-complexity")]
    assert widest == ["H", "MIO", "MNET", "MNC", "POLY"]
    graph = Graph((1,))
    graph.Add(hidden := graph.Relu("x"), graph.input("u", (1,)))
    graph.save(Path())
    Path("q").write_text(f"""(vnnlib-version <2.0>) {F.format("real")}
        (declare-network g (declare-input A real [1]) (declare-input U real [1])
            (declare-hidden H real [1] "{hidden}") (declare-output B real [1]))
        {BOX} (assert (and (== A[0] X[0,0]) (>= U[0] 0.0) (<= U[0] 1.0)))
        (assert (>= (* H[0] U[0]) (+ B[0] Y[0,0] 5.0)))""")
    assert rsb("verify q --network f=n.onnx --network g=network.onnx")[0] == ["unsat"]
