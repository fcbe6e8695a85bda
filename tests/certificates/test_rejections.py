"""A false claim is never accepted."""

import copy
import gzip
import struct
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import rsb
from certified import any_move, instance, read_steps, write_steps
from onnx_graphs import Graph
from rsb.bounds import Relaxation, folding
from rsb.bounds.running import Run
from rsb.formats import Case
from rsb.search import Search, plain_split
from rsb_check import Kind, Rejected, check


@pytest.fixture(scope="module", params=[("relu", 0.3), ("few", 0.3), ("sigmoid", 0.05)], ids=str)
def proved(request, tmp_path_factory):
    """A network, a true and a false property, and the steps that prove the first."""
    folder = tmp_path_factory.mktemp(request.param[0])
    (model, true), (_, false) = (
        instance(folder, request.param[0], margin=margin) for margin in (request.param[1], -0.001)
    )
    assert rsb.verify(model, false).verdict == "sat"
    later = any_move(1)

    def strategy(subproblem):
        return later(subproblem) if subproblem.depth else plain_split(subproblem)

    assert rsb.verify(model, true, strategy=strategy, certificate=folder / "proof").verdict == "unsat"
    steps = read_steps(folder / "proof")[1]
    assert check(model, true, write_steps(folder / "again", True, steps)).steps == len(steps)
    return model, true, false, steps


def rejection(model, specification, path):
    with pytest.raises(Rejected) as caught:
        check(model, specification, path)
    assert str(caught.value).isprintable() and len(str(caught.value)) < 1000
    return str(caught.value)


def retargeted(steps, specification):
    """With the limits of another property, so that only the bounds stand in the way."""
    steps, words = copy.deepcopy(steps), specification.read_text().replace(")", " ").split()
    rows = steps[0].arrays[1]
    for output in range(2):
        rows[rows[:, 1 + output] == 1, 0] = float(words[len(words) - words[::-1].index(f"Y_{output}")])
    return steps


def test_a_false_property_fails_at_a_bound(proved, tmp_path):
    model, _, false, steps = proved
    assert "(narrow, " in rejection(model, false, write_steps(tmp_path / "c", True, retargeted(steps, false)))


def test_no_alteration_makes_it_pass(proved, tmp_path):
    (model, _, false, steps), random = proved, np.random.default_rng(0)
    steps = retargeted(steps, false)
    failing = int(rejection(model, false, write_steps(tmp_path / "c", True, steps)).split("step ")[1].split()[0]) - 1
    for _ in range(40):
        altered, at = list(steps), failing if random.random() < 0.3 else int(random.integers(failing + 1))
        arrays = [one.copy() for one in altered[at].arrays]
        if (filled := [one for one in arrays if one.size]) and random.random() < 0.8:
            array = filled[random.integers(len(filled))].ravel()
            place = slice(None) if random.random() < 0.2 else random.integers(array.size)
            array[place] = random.choice([0, -1, 1e300, -1e300, 1e-320, -array[0], 2 * array[-1], random.normal()])
            altered[at] = altered[at]._replace(arrays=arrays)
        else:
            altered[at : at + 1] = [altered[at]] * random.choice([0, 2])
        rejection(model, false, write_steps(tmp_path / "c", True, altered))


def test_a_changed_weight_that_makes_the_property_false(proved, tmp_path):
    model, true, _, steps = proved
    bias = (changed := copy.deepcopy(model)).graph.initializer[-1]
    bias.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(bias) - np.float32([8, 0, 0]), bias.name))
    assert rsb.verify(changed, true).verdict == "sat"
    assert "is not positive" in rejection(changed, true, write_steps(tmp_path / "c", True, steps))


def test_a_dropped_subtree(proved, tmp_path):
    model, true, _, steps = proved
    last = [step for step in steps if step.kind == Kind.SPLIT][-1].other
    left = [step for step in steps if step.subject != last]
    assert f"subproblem {last} is open" in rejection(model, true, write_steps(tmp_path / "c", True, left))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_number_that_is_not_finite(proved, tmp_path, value):
    model, true, _, steps = proved
    (steps := copy.deepcopy(steps))[-1].arrays[0][0, -1] = value
    message = rejection(model, true, write_steps(tmp_path / "c", True, steps))
    assert message.endswith(f"step {len(steps)}: a number is not finite")


def test_an_interval_that_is_too_narrow(proved, tmp_path):
    model, true, _, steps = proved
    at = next(at for at, step in enumerate(steps) if step.kind == Kind.KEEP)
    (steps := copy.deepcopy(steps))[at].arrays[1][0, 0] += 1e-3
    assert f"step {at + 1} (keep, " in rejection(model, true, write_steps(tmp_path / "c", True, steps))


def test_changed_cuts_no_longer_give_the_bounds(tmp_path):
    def strategy(subproblem):
        return plain_split(subproblem) if subproblem.idle > 3 else rsb.Cut()

    files = instance(tmp_path, "relu", margin=0.03)
    rsb.verify(*files, strategy=strategy, certificate=tmp_path / "c")
    steps = read_steps(tmp_path / "c")[1]
    check(*files, write_steps(tmp_path / "c", True, steps))
    for step in steps:
        if step.kind == Kind.CUT:
            step.arrays[1][:], step.arrays[2][:, 1] = step.arrays[1] // 2 * 2 + 1, -1
    assert "is not positive" in rejection(*files, write_steps(tmp_path / "c", True, steps))


def test_a_file_that_is_cut_off_or_goes_on(proved, tmp_path):
    model, true, _, steps = proved
    content = write_steps(tmp_path / "c", True, steps[:40]).read_bytes()
    for length in 0, 5, 20, 32, 33, len(content) // 2, len(content) - 16, len(content) - 1:
        (tmp_path / "c").write_bytes(content[:length])
        assert rejection(model, true, tmp_path / "c").endswith(("is cut off", "not a certificate"))
    (tmp_path / "c").write_bytes(content + b"\0")
    assert "goes on" in rejection(model, true, tmp_path / "c")


def test_damaged_files_of_a_false_property_each_get_one_line(tmp_path):
    (model, false), random = instance(tmp_path, "residual", margin=-5), np.random.default_rng(0)
    rsb.verify(model, instance(tmp_path, "residual", margin=5)[1], certificate=tmp_path / "c")
    write_steps(tmp_path / "c", True, retargeted(read_steps(tmp_path / "c")[1], false))
    onnx.save(model, tmp_path / "n")
    for path in (files := [tmp_path / "n", false, tmp_path / "c"]):
        content = path.read_bytes()
        for place in random.integers(len(content), size=40):
            ending = content[place + 1 :] if random.random() < 0.9 else b""
            path.write_bytes(content[:place] + random.bytes(1) + ending)
            rejection(*files)
        path.write_bytes(content)


def test_oversized_files_are_refused_unread(tmp_path, monkeypatch):
    model, true = instance(tmp_path, "relu")
    start = write_steps(tmp_path / "c", True, []).read_bytes()[:-16]
    for step, cause in [
        (struct.pack("<4I", 1, 0, 0, 2**32 - 1), "longer than 256 MiB"),
        (struct.pack("<8I", 1, 0, 0, 16, 8, 2**31, 2**31, 0), "more than 4 million"),
        (struct.pack("<8I", 1, 0, 0, 16, 8, 2**32 - 1, 0, 0), "more than 4 million"),
    ]:
        (tmp_path / "c").write_bytes(start + step)
        assert cause in rejection(model, true, tmp_path / "c")
    monkeypatch.setattr("rsb_check.specification._MOST_ROWS", 1_000_000)
    for text, cause in [
        ("(assert (or (<= Y_0 1) (<= Y_1 1)))" * 60, "more than 200,000 cases"),
        (f"(assert (and {'(or (<= Y_0 1) (<= Y_1 1))' * 17}))" * 1000, "too many comparisons"),
        ("(assert (<= Y_0 1e999999999))", "no number"),
        ("(assert (> X_1 1e999))", "too large"),
        ("(assert (and (<= Y_0 1) >05))", "a word stands"),
        (f"(assert (<= Y_0 (* {'1e999 ' * 1000})))", "too many digits"),
        (f"(assert {'(not ' * 10_000}true{')' * 10_000})", "recursion"),
    ]:
        (tmp_path / "p").write_text(true.read_text() + text)
        assert cause in rejection(model, tmp_path / "p", tmp_path / "c")
    monkeypatch.setattr("rsb_check.specification._MOST_BYTES", 1000)
    (tmp_path / "p.gz").write_bytes(gzip.compress(b" " * 2000))
    assert "longer than 1,000 bytes" in rejection(model, tmp_path / "p.gz", tmp_path / "c")
    (graph := Graph((1, 1, 40_000, 40_000))).Relu("x")
    assert "a million inputs" in rejection(graph.model(), true, tmp_path / "c")


@pytest.mark.parametrize(
    "cancels, exponents, ends, unsafe, scale",
    [
        (True, [36] * 11, (1, 2), (1e90, 0.25), 2.0**-1074),
        (False, [-120] * 9 + [36] * 30, (1, 2), (0.5, 1), 1),
        (True, [-120] * 9 + [36] * 32, (1, 2), (0.5, 1), 1),
        (False, [-100], (1e120, 2e120), (1e-215, 1e-300), 1),
    ],
)
def test_what_underflows_in_float64_is_not_lost(tmp_path, cancels, exponents, ends, unsafe, scale):
    """Every input is unsafe, but the output's weight is zero once it is merged."""
    graph, (limit, factor) = Graph((1, 1)), unsafe
    value = graph.Sub(graph.Add("x", graph.Mul("x", 2.0**-60)), "x") if cancels else "x"
    for exponent in exponents:
        value = graph.Mul(value, 2.0**exponent)
    asserts = f"(assert (<= {ends[0]} X_0 {ends[1]}))(assert (>= (* {factor} Y_0) {limit}))"
    (tmp_path / "p").write_text(f"(declare-const X_0 Real)(declare-const Y_0 Real){asserts}")
    steps = [
        (Kind.REGION, [[ends[0]], [ends[1]]], [[-limit, -factor]], [[1]]),
        (Kind.FOLD, [[0]], [[1.5 * ends[0]], [0.5 * ends[0]]]),
        (Kind.ASSUME, [[0, scale]]),
        (Kind.NARROW, [[1 if scale == 1 else 1e300]], [[0, -1, 0, 0]]),
    ]
    write_steps(tmp_path / "c", False, [(kind, 0, 0, list(map(np.array, arrays))) for kind, *arrays in steps])
    assert rejection(graph.model(), tmp_path / "p", tmp_path / "c").endswith(("1e-100 to 1e12", "is not positive"))


def narrow_intervals(monkeypatch):
    outward = folding._outward
    monkeypatch.setattr(folding, "_outward", lambda ends: outward(0.3 * ends))


def errors_with_the_wrong_sign(monkeypatch):
    monkeypatch.setattr(folding, "_rounding", lambda terms: -0.05)


def a_slip_in_the_limit(monkeypatch):
    objective = Relaxation.objective
    monkeypatch.setattr(
        Relaxation, "objective", lambda own, goal: objective(own, replace(goal, limits=goal.limits - 1))
    )


def lost_subproblems(monkeypatch):
    push = Search._push
    monkeypatch.setattr(Search, "_push", lambda search, child: child.depth > 2 or push(search, child))


def a_lost_goal(monkeypatch):
    monkeypatch.setattr("rsb.search.root.together", lambda roots: None)


@pytest.mark.parametrize(
    "plant", [narrow_intervals, errors_with_the_wrong_sign, a_slip_in_the_limit, lost_subproblems, a_lost_goal]
)
def test_a_fault_in_the_verifier_is_caught(tmp_path, monkeypatch, no_attacks, plant):
    files = instance(tmp_path, "relu", margin=-0.001)
    how = {"strategy": lambda subproblem: plain_split(subproblem), "certificate": tmp_path / "c", "arithmetic": "exact"}
    assert rsb.verify(*files, **how).verdict == "sat"
    plant(monkeypatch)
    monkeypatch.setattr(Case, "replay", lambda case, point: None)  # no lucky point gives the fault away
    assert rsb.verify(*files, **how).verdict == "unsat"
    rejection(*files, tmp_path / "c")


def test_so_is_a_forgotten_allowance_for_rounding(tmp_path, monkeypatch, no_attacks):
    graph = Graph((1, 1))
    graph.Sub(graph.Sub(graph.Relu(graph.Add("x", 4096.0)), 4096.0), "x")  # zero, but up to 2.4e-4 in a run
    text = "(declare-const X_0 Real)(declare-const Y_0 Real)(assert (<= 0 X_0 1))(assert (>= Y_0 0.0002))"
    (tmp_path / "p").write_text(text)
    files = graph.model(), tmp_path / "p"
    assert rsb.verify(*files).verdict == "sat"
    assert rsb.verify(*files, arithmetic="exact", certificate=tmp_path / "c").verdict == "unsat"
    assert check(*files, tmp_path / "c").arithmetic == "exact"
    of = Run.of
    monkeypatch.setattr(Run, "of", lambda run, affine: (of(run, affine)[0], np.zeros(len(affine.bias))))
    assert rsb.verify(*files, certificate=tmp_path / "c").verdict == "unsat"
    assert "is not positive" in rejection(*files, tmp_path / "c")
