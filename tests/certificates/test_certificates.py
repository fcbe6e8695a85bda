"""What the verifier proves, the checker accepts."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import rsb
import rsb_check
from certified import NETWORKS, any_move, instance, read_steps, text_of
from onnx_graphs import Graph
from rsb.cli import main
from rsb_check import Kind, check
from rsb_check.__main__ import main as check_main

ARITHMETICS = pytest.mark.parametrize("arithmetic", ["exact", "rounded"])
BETWEEN_INPUTS = "(assert (<= (+ X_1 (* 3 X_2)) 0.1)) (assert (>= (- X_1 X_2) -0.2))"
SAMPLES = Path(__file__).parents[1] / "samples/certificate-1"


def certify(folder, files, arithmetic="rounded", **how):
    result = rsb.verify(*files, certificate=folder / "proof", arithmetic=arithmetic, max_work=1e9, **how)
    assert result.verdict == "unsat"
    assert check(*files, folder / "proof").arithmetic == arithmetic
    return result, read_steps(folder / "proof")[1]


@ARITHMETICS
@pytest.mark.parametrize("kind", NETWORKS)
def test_a_proof_by_any_moves_is_accepted(tmp_path, kind, arithmetic):
    for seed, constraint in enumerate(["", BETWEEN_INPUTS]):
        certify(tmp_path, instance(tmp_path, kind, seed, constraint=constraint), arithmetic, strategy=any_move(seed))


def test_those_proofs_use_every_rule(tmp_path):
    steps = [
        step
        for kind in ("relu", "few")
        for step in certify(tmp_path, instance(tmp_path, kind, margin=0.03), strategy=any_move(1))[1]
    ]
    steps += certify(tmp_path, instance(tmp_path, "few", margin=0.03), strategy="schedule")[1]
    assert {step.kind for step in steps} == set(Kind) - {Kind.END}


@pytest.mark.parametrize("how", [{}, {"strategy": "schedule"}, {"branching": "rsb"}, {"branching": "strong"}])
@pytest.mark.parametrize("kind", ["relu", "few", "deep"])
@pytest.mark.parametrize("threads", [1, 3])
def test_so_is_that_of_any_strategy_on_any_threads(tmp_path, kind, how, threads):
    certify(tmp_path, instance(tmp_path, kind, margin=0.1), threads=threads, **how)


def test_a_network_in_float64_is_covered(tmp_path):
    certify(tmp_path, instance(tmp_path, "tanh", dtype=np.float64))


@pytest.mark.parametrize("kind", ["relu", "few"])
def test_writing_leaves_the_search_as_it_was(tmp_path, kind):
    files = instance(tmp_path, kind, margin=0.03)
    plain = rsb.verify(*files, strategy="schedule", arithmetic="exact")
    noted, _ = certify(tmp_path, files, "exact", strategy="schedule")
    assert (noted.subproblems, noted.work) == (plain.subproblems, plain.work) and plain.subproblems


def test_a_failed_attempt_leaves_no_step(tmp_path, monkeypatch):
    def strategy(attempts):
        def choose(subproblem):
            is_first = attempts and subproblem.is_opening and not subproblem.idle
            return rsb.Attempt(100_000) if is_first else rsb.search.plain_split(subproblem)

        return choose

    files = instance(tmp_path, "relu", margin=0.03)
    (without, expected), (result, steps) = (certify(tmp_path, files, strategy=strategy(one)) for one in (False, True))
    assert result.subproblems > without.subproblems and len(steps) == len(expected)
    monkeypatch.setattr("rsb.certificates.file._BYTES_AT_ONCE", 0)  # so they are taken back from the file
    assert len(certify(tmp_path, files, strategy=strategy(True))[1]) == len(expected)


def test_many_boxes_and_many_goals_are_covered(tmp_path):
    graph = Graph((1, 2))
    graph.Gemm(graph.Relu(graph.Gemm("x", (2, 8), (8,))), (8, 40))
    boxes = (f"(and (<= {at / 20} X_0 {(at + 1) / 20}) (<= 0 X_1 1))" for at in range(17))
    goals = (f"(>= Y_{at} 60)" for at in range(40))
    names = ["X_0", "X_1", *(f"Y_{at}" for at in range(40))]
    text = "".join(f"(declare-const {name} Real)" for name in names)
    (tmp_path / "p").write_text(f"{text}(assert (or {' '.join(boxes)}))(assert (or {' '.join(goals)}))")
    assert sum(step.kind == Kind.REGION for step in certify(tmp_path, (graph.model(), tmp_path / "p"))[1]) == 17


@pytest.mark.parametrize("margin, how, verdict", [(-0.1, {}, "sat"), (0.03, {"max_subproblems": 2}, "timeout")])
def test_no_other_verdict_leaves_a_file(tmp_path, margin, how, verdict):
    files = instance(tmp_path, "relu", margin=margin)
    assert rsb.verify(*files, certificate=tmp_path / "proof", branching="upb", **how).verdict == verdict
    assert not list(tmp_path.glob("proof*"))


def test_nor_does_an_interrupt(tmp_path):
    def interrupted(subproblem):
        raise KeyboardInterrupt

    files = instance(tmp_path, "relu", margin=0.03)
    with pytest.raises(KeyboardInterrupt):
        rsb.verify(*files, certificate=tmp_path / "proof", strategy=interrupted)
    assert not list(tmp_path.glob("proof*"))
    assert rsb.verify(*files).verdict == "unsat"


def test_an_earlier_certificate_outlives_a_mistake_and_a_run_beside_it(tmp_path):
    (model, true), (_, false) = instance(tmp_path, "relu", margin=0.03), instance(tmp_path, "relu", margin=-1)
    proof = tmp_path / "proof"

    def meanwhile(subproblem):
        assert not list(tmp_path.glob("proof*"))
        assert rsb.verify(model, true, certificate=proof).verdict == "unsat"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rsb.verify(model, true, certificate=proof, strategy=meanwhile)
    with pytest.raises(rsb.InputError, match="missing"):
        rsb.verify(tmp_path / "missing.onnx", true, certificate=proof)
    assert rsb.verify(model, false, certificate=proof).verdict == "sat"
    assert rsb_check.check(model, true, proof).steps


@pytest.mark.parametrize(
    "weight, unsafe, cause", [(2e6, "(>= Y_0 1e13)", "may pass 1e\\+11"), (1.0, "(>= (* 1e-200 Y_0) 1)", "from 1e-100")]
)
def test_numbers_past_the_checkers_range_are_refused(tmp_path, weight, unsafe, cause):
    graph = Graph((1, 1))
    graph.Relu(graph.Mul(graph.Relu(graph.Mul("x", weight)), weight))
    text = f"(declare-const X_0 Real)(declare-const Y_0 Real)(assert (<= -1 X_0 1))(assert {unsafe})"
    (tmp_path / "p").write_text(text)
    with pytest.raises(rsb.InputError, match=cause):
        rsb.verify(graph.model(), tmp_path / "p", certificate=tmp_path / "proof")


def test_another_file_is_not_overwritten(tmp_path):
    network, specification = instance(tmp_path, "relu")
    for path in specification, tmp_path:
        with pytest.raises(rsb.InputError, match="is no certificate"):
            rsb.verify(network, specification, certificate=path)
    assert "declare-const" in specification.read_text()


@pytest.mark.parametrize(
    "operator, constraint, cause",
    [
        ("Softmax", "", r"node 1 \(Softmax\): certificates do not cover"),
        ("Elu", "", r"node 1 \(Elu\): certificates do not cover"),
        ("Relu", "(assert (<= (* X_1 X_2) 1))", "products of variables"),
    ],
)
def test_what_is_not_covered_is_refused_by_name_before_the_search(tmp_path, monkeypatch, operator, constraint, cause):
    monkeypatch.setattr("rsb.api.Verification", None)
    graph = Graph((1, 3))
    getattr(graph, operator)(graph.Gemm("x", (3, 3)))
    (tmp_path / "p").write_text(text_of(3, 1, [-5, -5], constraint))
    with pytest.raises(rsb.InputError, match=cause):
        rsb.verify(graph.model(), tmp_path / "p", certificate=tmp_path / "proof")
    assert not list(tmp_path.glob("proof*"))


def test_a_margin_of_zero_is_no_unsat_without_a_certificate(tmp_path):
    (graph := Graph((1, 1))).Relu("x")
    text = "(declare-const X_0 Real)(declare-const Y_0 Real)(assert (<= -1 X_0 1))(assert (< Y_0 0))"
    (tmp_path / "p").write_text(text)
    assert rsb.verify(graph.model(), tmp_path / "p").verdict == "unsat"
    result = rsb.verify(graph.model(), tmp_path / "p", certificate=tmp_path / "proof")
    assert result.verdict == "unknown" and "no margin" in result.reason


def test_the_two_commands(tmp_path, capsys):
    model, specification = instance(tmp_path, "relu")
    onnx.save(model, tmp_path / "n.onnx")
    files = [str(tmp_path / "n.onnx"), str(specification), str(tmp_path / "proof")]
    assert main(["verify", *files[:2], "--json", "--certificate", files[2]]) == 0
    assert json.loads(capsys.readouterr().out)["verdict"] == "unsat"
    assert check_main(files) == 0
    assert "rounded arithmetic" in capsys.readouterr().out
    assert check_main([files[0], str(instance(tmp_path, "relu", margin=-0.1)[1]), files[2]]) == 1
    printed = capsys.readouterr()
    assert not printed.out and printed.err == f"rsb-check: {files[2]}: it leaves out a case of the specification\n"


def test_a_stored_certificate_of_format_1_passes_with_nothing_else_of_ours_loaded():
    program = (
        "import sys, rsb_check; print(rsb_check.check(*sys.argv[1:]).arithmetic, "
        "*{'rsb', 'numba', 'onnxruntime', 'scipy.optimize'} & set(sys.modules))"
    )
    files = (SAMPLES / name for name in ("network.onnx", "property.vnnlib", "certificate"))
    assert subprocess.check_output([sys.executable, "-c", program, *files], text=True).split() == ["rounded"]


def test_a_box_that_is_halved_for_smaller_allowances_is_covered(tmp_path):
    (graph := Graph((1, 1))).Mul(graph.Add("x", 0.001), 1.1)
    text = "(declare-const X_0 Real)(declare-const Y_0 Real)(assert (<= 0 X_0 10000))(assert (<= Y_0 0.001099))"
    (tmp_path / "p").write_text(text)
    assert [step.kind for step in certify(tmp_path, (graph.model(), tmp_path / "p"))[1][:2]] == [
        Kind.REGION,
        Kind.SPLIT,
    ]


def test_ends_that_are_bounded_sixteen_at_a_time_are_covered(tmp_path, monkeypatch):
    monkeypatch.setattr("rsb.bounds.folding._LEAST_WORK_OF_A_SWEEP", 0)

    def strategy(subproblem):
        return rsb.Rebound(6) if subproblem.is_opening and not subproblem.idle else rsb.search.plain_split(subproblem)

    steps = certify(tmp_path, instance(tmp_path, "deep", margin=0.02), strategy=strategy, threads=2)[1]
    leaves = [step.arrays[2] for step in steps if step.kind == Kind.ENDS and step.arrays[1].size]
    assert len(leaves) > 2 and all(len(own) == 6 * (own[:, 0] < 0).sum() for own in leaves)
