"""Verdicts on tiny networks against enumeration."""

from functools import cache

import numpy as np
import pytest

from rsb.search.neuron_problem import NeuronProblem
from rsb.strategies.heuristics.rules import HEURISTICS, Fsb, Upb
from tiny import ABSOLUTE, Tiny, box_property, exact, run

SEEDS = range(8)


@cache
def drawn(seed):
    """A network, one to three rows, and the least value that the largest of the rows takes."""
    random = np.random.default_rng(seed)
    sizes = (random.integers(2, 4), *random.integers(3, 6, random.integers(1, 3)), 3)
    tiny, rows = Tiny.random(seed, sizes, skip=seed % 2), random.standard_normal((1 + seed % 3, 3))
    return tiny.network(), rows, tiny.least(rows)


@pytest.mark.parametrize("splitting", ["neurons", "inputs"])
@pytest.mark.parametrize("name", [*HEURISTICS, "policy"])
def test_verdicts_match_enumeration(name, splitting, random_policy, no_attacks):
    rule, subproblems = random_policy if name == "policy" else HEURISTICS[name](), 0
    for seed in SEEDS:
        network, rows, least = drawn(seed)
        for margin, verdict in (-1e-4, "unsat"), (1e-4, "sat"):
            result = run(network, box_property(network, rows, least + margin), rule, splitting=splitting)
            assert result.verdict == verdict, seed
            subproblems += result.subproblems
    assert subproblems > 2 * len(SEEDS)


@pytest.mark.parametrize("threads", [1, 3])
def test_verdicts_with_the_attack_and_threads(threads):
    for seed in SEEDS:
        network, rows, least = drawn(seed)
        for margin, verdict in (-1e-4, "unsat"), (1e-4, "sat"):
            assert run(network, box_property(network, rows, least + margin), Fsb(), threads=threads).verdict == verdict


def test_verdicts_of_a_branching_rule_on_a_device(device, no_attacks):
    for seed in SEEDS[:2]:
        network, rows, least = drawn(seed)
        for margin, verdict in (-1e-4, "unsat"), (1e-4, "sat"):
            prop = box_property(network, rows, least + margin)
            assert run(network, prop, Fsb(), splitting="neurons", torch_device=device).verdict == verdict


@pytest.mark.parametrize("seed", SEEDS)
def test_a_property_that_holds_by_a_tiny_margin(seed):
    network, rows, least = drawn(seed)
    result = run(exact(network), box_property(network, rows, least - 1e-9), Upb())
    # onnxruntime's float32 may cross so small a margin, and `run` has then checked the witness.
    assert result.verdict in ("unsat", "sat")


def test_leaves_alone_find_a_counterexample(no_attacks, monkeypatch):
    monkeypatch.setattr(NeuronProblem, "look_for_witness", lambda *arguments: None)
    for seed in SEEDS:
        network, rows, least = drawn(seed)
        assert run(network, box_property(network, rows, least + 1e-4), Upb(), splitting="neurons").verdict == "sat"


@pytest.mark.parametrize("splitting", ["neurons", "inputs"])
def test_a_needle_that_no_attack_finds(splitting):
    """The output is zero but within 1e-4 of one point."""
    centre = np.array([0.3, -0.7, 0.1])
    distances = np.vstack([np.eye(3), -np.eye(3)]), np.append(-centre, centre)
    network = Tiny.of(distances, (-np.ones((1, 6)), [1e-4]), ([[-1e4]], [0])).network()
    assert run(network, box_property(network, [1], -0.5), Fsb(), splitting=splitting).verdict == "sat"
    assert run(network, box_property(network, [1], -1.01), Fsb(), splitting=splitting).verdict == "unsat"


@pytest.mark.parametrize("splitting", ["neurons", "inputs"])
@pytest.mark.parametrize(
    ("limit", "strict", "verdict"),
    [(0, True, "unsat"), (0, False, "sat"), (-1e-30, False, "unsat"), (1e-30, True, "sat")],
)
def test_a_margin_of_zero(limit, strict, verdict, splitting, no_attacks):
    network = ABSOLUTE.network()
    prop = box_property(network, [1], limit, -1, 2, strict=strict)
    assert run(network, prop, Fsb(), splitting=splitting).verdict == verdict


def test_a_network_with_no_unstable_neuron(no_attacks):
    network = Tiny.of(([[1, 1], [1, -1]], [0, 0])).network("exact")
    assert run(network, box_property(network, -np.eye(2), -0.99), Fsb()).verdict == "sat"
    assert run(network, box_property(network, -np.eye(2), -1, strict=True), Fsb()).verdict == "unsat"


@pytest.mark.parametrize("splitting", ["auto", "neurons", "inputs"])
@pytest.mark.parametrize("seed", range(5))
def test_integer_inputs_match_enumeration(seed, splitting, no_attacks):
    network = Tiny.random(seed, (3, 4, 4, 2)).network()
    grid = np.stack(np.meshgrid(*[np.arange(-2, 3)] * 3), -1).reshape(-1, 3)
    least = network.evaluate(grid).max(axis=1).min()
    for margin, verdict in (-1e-3, "unsat"), (1e-3, "sat"):
        prop = box_property(network, np.eye(2), least + margin, -2.5, 2.5, integer=True)
        assert run(network, prop, Fsb(), splitting=splitting).verdict == verdict


def test_a_counterexample_between_whole_numbers_does_not_count():
    network = Tiny.of(([[1, 0], [-1, 0], [0, 1]], [-0.5, 0.5, 0]), ([[1, 1, 1]], [0])).network()
    assert run(network, box_property(network, [1], 0.4, -3, 3, integer=[True, False]), Fsb()).verdict == "unsat"
    assert run(network, box_property(network, [1], 0.4, -3, 3, integer=[False, True]), Fsb()).verdict == "sat"


@pytest.mark.parametrize("splitting", ["neurons", "inputs"])
@pytest.mark.parametrize("seed", range(4))
def test_sigmoid_networks_are_closed_by_splitting(seed, splitting, no_attacks):
    network = Tiny.random(seed, (2, 5, 4, 1), "Sigmoid").network()
    grid = np.stack(np.meshgrid(*[np.linspace(-4, 4, 401)] * 2), -1).reshape(-1, 2)
    least = network.evaluate(grid).min()
    proof = run(network, box_property(network, [1], least - 2e-3, -4, 4), Fsb(), splitting=splitting)
    assert proof.verdict == "unsat"
    assert proof.subproblems > 0
    assert run(network, box_property(network, [1], least + 2e-3, -4, 4), Fsb(), 300, splitting=splitting).verdict in (
        "sat",
        "timeout",
    )


@pytest.mark.parametrize("splitting", ["neurons", "inputs"])
def test_a_margin_of_zero_on_many_whole_numbers(splitting):
    network = Tiny.of(([[1, -1], [-1, 1], [1, 1]], [0, 0, 1]), ([[1, 1, 1]], [-1])).network()
    prop = box_property(network, [1], 0, 0, 255, strict=True, integer=True)
    assert run(network, prop, Fsb(), 100, splitting=splitting).verdict == "unsat"


@pytest.mark.parametrize("read", [1, 100])
def test_a_margin_of_zero_on_many_inputs(read):
    network = Tiny.of(([np.arange(1500) < read], [0])).network()
    assert run(network, box_property(network, [1], 0, 0, 1, strict=True), Fsb()).verdict == "unsat"


def test_a_final_relu_is_never_negative():
    tiny = Tiny.random(1, (3, 8, 8, 1))
    network = Tiny([*tiny.layers, *Tiny.of(([[1]], [0])).layers]).network()
    assert run(network, box_property(network, [1], 0, strict=True), Fsb(), 0).verdict == "unsat"
    assert run(network, box_property(network, [1], 1e-3, strict=True), Fsb()).verdict == "sat"


@pytest.mark.parametrize("scale", [2.0**-50, 2.0**50])
def test_leaves_at_extreme_scales(scale, no_attacks, monkeypatch):
    monkeypatch.setattr(NeuronProblem, "look_for_witness", lambda *arguments: None)
    tiny = Tiny.random(0, (2, 7, 1))
    least, ((first, bias), (second, last)) = tiny.least([1]), tiny.layers
    network = Tiny.of((first * scale, bias * scale), (second / scale, last)).network()
    for margin, verdict in (-1e-4, "unsat"), (1e-4, "sat"):
        assert run(network, box_property(network, [1], least + margin), Upb(), splitting="neurons").verdict == verdict
