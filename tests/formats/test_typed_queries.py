"""A typed VNN-LIB 2.0 query has its type's arithmetic, and a `real` one is judged in the network's types."""

import gzip
import operator
import os
import random
import subprocess
from fractions import Fraction
from functools import reduce
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import rsb
from onnx_graphs import Graph
from rsb.cli import main
from rsb.formats.queries import read_query
from tiny import specification

RELATIONS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
RELATIONS |= {"==": operator.eq, "!=": lambda left, right: left < right or left > right}
UNIT = "(and (>= X[0] 0.0) (<= X[0] 1.0))"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def query(kind, *asserts, size=1):
    network = f"(declare-network f (declare-input X {kind} [{size}]) (declare-output Y {kind} [{size}]))"
    Path("q.vnnlib").write_text(f"(vnnlib-version <2.0>)\n{network}\n" + "".join(f"(assert {a})\n" for a in asserts))
    return "q.vnnlib"


def box(lower, upper, size=1):
    return "(and " + " ".join(f"(>= X[{i}] {lower}) (<= X[{i}] {upper})" for i in range(size)) + ")"


def identity(kind, size=1):
    graph = Graph((size,), dtype=kind)
    graph.Identity("x")
    return graph.model()


def capped(top):
    graph = Graph((1,))
    graph.Min("x", top)
    return graph.model()


def verify(model, path, **options):
    return rsb.verify(model, path, max_subproblems=100, **options)


@pytest.mark.parametrize(
    ("kind", "lower", "upper", "goal"),
    [
        ("float16", 0.1, 0.2, "(<= (+ X[0] 1000.0) 1000.0)"),
        ("float16", 0.1, 0.2, "(== (+ Y[0] 1000.0) 1000.0)"),
        ("float16", 0.3, 0.4, "(> (- (+ Y[0] 1000.0) 1000.0) 0.45)"),
        ("float16", 0.1, 0.2, "(<= (+ X[0] 1000.0) (- 1000.0 X[1]))"),
        ("float16", 100.0, 200.0, "(> (* (* Y[0] 1000.0) 0.001) 300.0)"),
        ("float16", 0.1, 0.2, "(<= (* Y[0] Y[1] 0.0000001) 0.0)"),
        ("float32", 1.0, 2.0, "(!= (- (+ X[0] 100000000.0) 100000000.0) X[0])"),
        ("float64", 0.1, 0.2, "(<= (+ X[0] 10000000000000000.0) 10000000000000000.0)"),
        ("int8", 0, 127, "(<= (+ X[0] 100) -100)"),
        ("uint8", 1, 3, "(> (- Y[0] 5) 200)"),
        ("int32", 50000, 50010, "(< (* X[0] X[1]) 0)"),
    ],
)
def test_a_counterexample_that_the_type_makes(kind, lower, upper, goal):
    model, path = identity(kind, 2), query(kind, box(lower, upper, 2), goal, size=2)
    assert verify(model, path).verdict == "sat"
    assert verify(model, path, arithmetic="exact").verdict == "unsat"


@pytest.mark.parametrize(
    ("kind", "lower", "upper", "goal"),
    [
        ("float16", 0.3, 0.4, "(<= (+ X[0] 1000.0) 1000.0)"),
        ("float16", 0.0, 1.0, "(< (* 2.0 Y[0]) 0.0)"),
        ("float32", 0.0, 1.0, "(> (- Y[0] Y[1]) 1.0)"),
        ("float32", 0.0, 1.0, "(>= (+ X[0] (* 0.5 X[1]) 0.25) 1.7501)"),
        ("float32", 0.0, 1.0, "(>= (+ Y[0] (* 0.5 X[1]) 0.25) 1.7501)"),
        ("int8", 0, 20, "(< (+ X[0] X[1] 80) 0)"),
    ],
)
def test_what_holds_in_both_arithmetics_is_proved(kind, lower, upper, goal):
    assert verify(identity(kind, 2), query(kind, box(lower, upper, 2), goal, size=2)).verdict == "unsat"


def test_sides_that_are_nodes_round_too():
    goal = "(<= (+ Y[0] 1000.0) (- 1000.0 X[1]))"
    assert verify(identity("float16", 2), query("float16", box(0.1, 0.2, 2), goal, size=2)).verdict != "unsat"


@pytest.mark.parametrize("goal", ["(>= Y[0] Y[1])", "(> (- Y[0] Y[1]) 0.5)", "(<= (* 3.0 Y[0]) 1.0)"])
def test_simple_comparisons_leave_the_network_and_the_goal_as_they_are(goal):
    path = query("float32", box(0.0, 1.0, 2), goal, size=2)
    found = read_query(identity("float32", 2), path)
    assert found.network.output_size == 2 and found.prop.regions[0].goals[0].written_limits is None


def test_bounds_and_equalities_come_from_sums_that_round():
    simplex = "(and (>= X[0] 0.0) (>= X[1] 0.0) (>= X[2] 0.0) (== (+ X[0] X[1] X[2]) 1.0))"
    model = identity("float32", 3)
    assert verify(model, query("float32", simplex, "(>= Y[0] 1.001)", size=3)).verdict == "unsat"
    x = verify(model, query("float32", simplex, "(>= Y[0] 0.3)", "(>= Y[1] 0.3)", size=3)).witness.tensors["X"]
    assert x[0] + x[1] + x[2] == 1


def test_a_witness_steps_back_from_an_edge_that_only_exact_arithmetic_allows():
    path = query("float16", UNIT, "(< (+ X[0] 1000.0) 1000.5)", "(>= Y[0] 0.2)")
    assert 0.2 <= verify(identity("float16"), path).witness.inputs[0] <= 0.25


@pytest.mark.parametrize(
    ("kind", "goal", "cause"),
    [("int64", "(> X[0] 9007199254740995)", "too long for float64"), ("int8", "(> (+ X[0] 300) 0)", "range of int8")],
)
def test_a_whole_number_that_would_change_is_refused(kind, goal, cause):
    with pytest.raises(rsb.InputError, match=f"line 3: .*{cause}"):
        read_query(identity(kind), query(kind, goal))


def random_term(rng, leaves, depth):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice(leaves)
    return rng.choice("++-*"), *(random_term(rng, leaves, depth - 1) for _ in range(rng.choice([2, 2, 2, 3])))


def text(term):
    return term if isinstance(term, str) else f"({term[0]} {' '.join(map(text, term[1:]))})"


def value(term, numbers):
    if isinstance(term, str):
        return numbers[term]
    first, *rest = (value(operand, numbers) for operand in term[1:])
    if term[0] == "-":
        return first - reduce(operator.add, rest)
    return reduce(operator.add if term[0] == "+" else operator.mul, rest, first)


@pytest.mark.parametrize("seed", range(40))
def test_every_point_that_meets_an_assert_in_either_arithmetic_is_in_the_property(seed):
    rng, number = random.Random(seed), [np.float16, np.float16, np.float32, np.int8][seed % 4]
    constants = ["100", "-3", "2", "0"] if number is np.int8 else ["1000.0", "0.1", "-3.0", "0.0", "300.0"]
    names = rng.choice([["X[0]"], ["Y[0]"], ["X[0]", "X[1]"], ["X[0]", "X[1]"], ["Y[0]", "Y[1]"], ["X[1]", "Y[0]"]])
    sides = [random_term(rng, names + constants, depth) for depth in rng.choice([(1, 0), (1, 1), (2, 0), (2, 1)])]
    sides[0] = sides[0] if "[" in text(sides[0]) else ("+", names[0], sides[0])
    ends = ("-20", "60") if number is np.int8 else rng.choice([("-0.5", "0.5"), ("0.0", "300.0"), ("-4.0", "-2.0")])
    points = np.random.default_rng(seed).uniform(*map(float, ends), (60, 2)).astype(number)

    def numbers(point):
        known = {f"{letter}[{i}]": x for letter in "XY" for i, x in enumerate(point)}
        return known | {constant: number(float(constant)) for constant in constants}

    with np.errstate(all="ignore"):
        if isinstance(sides[1], str) and np.isfinite(tie := value(sides[0], numbers(points[0]))):
            constants.append(str(tie) if number is np.int8 else np.format_float_positional(float(tie), trim="0"))
            sides[1] = constants[-1]
        relation, kind = rng.choice(list(RELATIONS)), number.__name__
        path = query(kind, box(*ends, 2), f"({relation} {text(sides[0])} {text(sides[1])})", size=2)
        try:
            found = read_query(identity(kind, 2), path)
        except rsb.InputError as error:
            assert "not finite" in str(error)
            return
        for point in points:
            inputs, typed = point.astype(float), numbers(point)
            inside = [
                goal
                for region in found.prop.regions
                if (np.where(region.lower_open, inputs > region.lower, inputs >= region.lower)).all()
                and (np.where(region.upper_open, inputs < region.upper, inputs <= region.upper)).all()
                for goal in region.goals
            ]
            outputs, results = found.network.replay(inputs), [value(side, typed) for side in sides]
            if not RELATIONS[relation](*results):
                assert not any(goal.is_met(inputs, outputs) for goal in inside)
            elif not np.isinf(results).all():
                assert any(goal.rows_hold(inputs, outputs) for goal in inside)
            exact = {name: Fraction(x.item()) for name, x in typed.items()}
            if RELATIONS[relation](*(value(side, exact) for side in sides)) and len(outputs) == 2:
                assert any(goal.rows_hold(inputs, outputs) for goal in inside)


@pytest.mark.parametrize("seed", range(4))
def test_a_witness_has_the_outputs_of_a_default_session(seed):
    graph = Graph((1, 1, 3, 3), seed=seed)
    scores = graph.BatchNormalization(graph.Conv("x", (1, 1, 3, 3)), (1,), (1,), (1,), [0.7])
    graph.Flatten(scores)
    model, point = graph.model(), np.random.default_rng(seed).random((1, 1, 3, 3), np.float32)
    [[[output]]] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": point})
    witness = rsb.verify_box(model, point, point, [([[1]], [1e3])]).witness
    assert witness.outputs == [output]


@pytest.mark.parametrize(
    ("asserts", "holds"),
    [
        (["(> X[0] 0.1)", "(<= X[0] 1.0)", "(<= Y[0] 0.10000002)"], lambda x: x > np.float32(0.1)),
        (["(>= X[0] 0.1)", "(<= X[0] 0.10000001)", "(!= Y[0] 0.1)"], lambda x: x != np.float32(0.1)),
        (["(>= X[0] 0.69999992)", "(< X[0] 0.7)", "(>= Y[0] 0.0)"], lambda x: x < np.float32(0.7)),
    ],
)
def test_a_real_query_gets_a_witness_that_holds_in_float32_too(asserts, holds):
    assert holds(verify(identity("float32"), query("real", *asserts), arithmetic="exact").witness.inputs[0])


def test_a_witness_that_the_judge_rejects_is_the_last_resort(capsys):
    path = query("real", UNIT, "(> Y[0] 0.1)")
    assert verify(capped(0.1), path).verdict == "sat"
    Path("n.onnx").write_bytes(capped(0.1).SerializeToString())
    assert main(["verify", "n.onnx", path, "--judged", "--arithmetic", "exact"]) == 0
    verdict, cost, reason = capsys.readouterr().out.splitlines()
    assert verdict == "unknown" and cost.endswith(", exact arithmetic") and "judge would reject" in reason


def test_the_judge_of_version_1_rejects_an_infinity_that_a_row_does_not_read():
    graph = Graph((1,), dtype=np.float16)
    graph.Mul("x", [1.0, 2.0])
    Path("p.vnnlib").write_text(specification(1, 2, "(>= Y_0 30000)", lower=0, upper=60000))
    assert np.isfinite(verify(graph.model(), "p.vnnlib", arithmetic="exact").witness.outputs).all()
    Path("p.vnnlib").write_text(specification(1, 2, "(>= Y_0 50000)", lower=0, upper=60000))
    assert verify(graph.model(), "p.vnnlib", arithmetic="exact").verdict == "sat"
    assert verify(graph.model(), "p.vnnlib", arithmetic="exact", judged=True).verdict in ("unknown", "timeout")


@pytest.mark.parametrize(("kind", "arithmetic"), [("real", "exact"), ("float16", "rounded"), ("", "exact")])
@pytest.mark.parametrize("name", ["q.vnnlib", "q.vnnlib.gz"])
def test_the_competition_asks_for_the_arithmetic_of_the_query(kind, arithmetic, name):
    content = Path(query(kind, UNIT)).read_text() if kind else specification(1, 1, "(>= Y_0 1)")
    content = ("; (declare-input Z float32 [1])\n" + content.replace(" X ", " X ; a name\n")).encode()
    Path(name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    command = [Path(__file__).parents[2] / "vnncomp" / "run_instance.sh", "v1", "test", "n.onnx", name, "out", "9"]
    printed = subprocess.run(command, env=os.environ | {"RSB": "echo"}, capture_output=True, text=True, check=True)
    assert f"--arithmetic {arithmetic} --judged" in printed.stdout
