"""Tiny networks on which one way of splitting, or linear bounds alone, make no headway."""

import csv

import numpy as np
import pytest

import rsb
import stalls
from onnx_graphs import Graph
from rsb.bounds import Effort, PlainIntervals, Relaxation
from rsb.formats import cases_of, shrunk
from rsb.formats.onnx.reader import read_network
from rsb.instances import around_image, load_suite
from rsb.search import Rules, Verification, cheapest_root
from rsb.support import Deadline
from tiny import Tiny, box_property, exact, run

SPLITTINGS = "auto", "neurons", "inputs"


@pytest.fixture(params=["schedule", "learned"])
def strategy(request):
    return rsb.strategy_named(request.param)


def test_the_shared_stalls_are_decided(shared):
    folder = shared / "faults" / "stalls"
    for row in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        result = rsb.verify(folder / row["network"], folder / row["specification"], max_subproblems=2000)
        assert result.verdict == row["verdict"], row["network"]


def test_a_tree_does_not_run_away_where_splits_of_sigmoids_lose_ground(strategy):
    (instance,) = [one for one in load_suite("train-sigmoid") if one.name == "train-sigmoid-4x28-noise/176/0.0233"]
    assert run(*instance.load(), strategy, 400).verdict == "unsat"


@pytest.mark.parametrize(("image", "radius"), [(304, 0.04554), (105, 0.02603)])
def test_the_root_is_bounded_again_where_splits_give_less_than_they_promise(strategy, shared, image, radius):
    network, data = (
        read_network(shared / "vnncomp/mnistfc/onnx/mnist-net_256x4.onnx"),
        np.load(shared / "images/mnist.npz"),
    )
    robustness = around_image(data["images"][image].ravel() / 255, int(data["labels"][image]), 10)
    verification = Verification(exact(network), robustness.within(radius))
    assert verification.run(strategy, Deadline(), max_work=7e10).verdict == "unsat"


@pytest.mark.parametrize(("limit", "verdict"), [(1.0001, "unsat"), (0.9999, "sat")])
def test_a_mean_of_maxima_needs_no_split(strategy, limit, verdict):
    assert run(*stalls.mean_of_maxima(12, 3, limit), strategy, 0).verdict == verdict


@pytest.mark.parametrize("seed", range(3))
def test_plain_intervals_hold_every_value_of_a_network_with_pools(seed):
    random, graph = np.random.default_rng(seed), Graph((1, 1, 7, 7))
    value = graph.Conv("x", random.standard_normal((2, 1, 2, 2)).astype(np.float32))
    value = graph.Relu(graph.MaxPool(value, kernel_shape=[3, 3], strides=[1, 1]))
    graph.MaxPool(graph.Conv(value, random.standard_normal((2, 2, 2, 2)).astype(np.float32)), kernel_shape=[2, 2])
    network = read_network(graph.model())
    centre, radius = random.standard_normal(49), 10.0 ** -(3 * seed)
    region = box_property(network, np.ones(8), 0, centre - radius, centre + radius).regions[0]
    plain = PlainIntervals(network, region)
    intervals = [*Relaxation(network, region, Effort(0), plain=plain).intervals, plain.of(network.output)]
    variables = (centre + radius * random.choice([-1.0, 1.0], (500, 49))).T
    for affine, ends in zip((*network.layers, network.output), intervals, strict=True):
        z = affine.weight @ variables + affine.bias[:, None]
        assert ((ends[:, :1] <= z) & (z <= ends[:, 1:])).all()
        variables = np.vstack([variables, z.clip(0)])


@pytest.mark.parametrize("splitting", SPLITTINGS)
@pytest.mark.parametrize(("inputs", "width", "margin"), [(2, 3, 1e-4), (3, 6, 1e-3)])
def test_steep_curves_on_few_inputs_are_proved(strategy, inputs, width, margin, splitting):
    assert run(*stalls.curved(1, inputs, width, margin), strategy, 1000, splitting=splitting).verdict == "unsat"


def test_curves_that_stall_in_boxes_are_left_to_neurons(strategy):
    assert run(*stalls.curved(5, 5, 5, 1e-3), strategy, 500).verdict == "unsat"


@pytest.mark.parametrize("splitting", SPLITTINGS)
def test_pools_with_a_small_margin_are_proved(strategy, splitting):
    network, prop = stalls.pools(6, 3, 1e-6)
    assert run(exact(network), prop, strategy, 500, splitting=splitting).verdict == "unsat"


@pytest.mark.parametrize(("splitting", "margin"), [("auto", 1e-4), ("inputs", 0.05)])
def test_a_monotone_network_is_proved_so(strategy, splitting, margin):
    assert run(*stalls.monotone(0, 2, 5, margin), strategy, 1000, splitting=splitting).verdict == "unsat"


@pytest.mark.parametrize("splitting", SPLITTINGS)
@pytest.mark.parametrize("weights", [[1, 1, 1], [1, 3, 5], [1.5, 2, 7, 3]])
def test_a_witness_lies_exactly_on_its_plane(strategy, weights, splitting):
    result = run(*stalls.on_a_plane(0, weights), strategy, splitting=splitting)
    assert result.verdict == "sat"
    assert result.witness.inputs @ weights == 1


@pytest.mark.parametrize("splitting", SPLITTINGS)
@pytest.mark.parametrize("seed", range(2))
def test_constraints_agree_with_a_network_that_has_them_built_in(strategy, seed, splitting, no_attacks):
    """With x0 = x1 and x2 <= x3, against a network of x0, x2 and x3 that is fined for x2 > x3."""
    tiny = Tiny.random(seed, (4, 6, 1))
    (weight, bias), last = tiny.layers
    # A large penalty on x2 - x3 is exact, and keeps the oracle to a plain box.
    merged = np.vstack([weight @ np.array([[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]], float), [0, 1, -1]])
    least = Tiny([(merged, np.append(bias, 0)), (np.append(last[0], [[1e3]], 1), last[1])]).least([1])
    network, rows = tiny.network(), ([([0, 0, 1, -1], 0)], [([1, -1, 0, 0], 0)])
    for margin, verdict in (1e-4, "unsat"), (-1e-4, "sat"):
        prop = stalls.constrained_property(network, -1, 1, [1], least - margin, *rows)
        assert run(network, prop, strategy, splitting=splitting).verdict == verdict


def test_constraints_shrink_the_box():
    network = Tiny.random(0, (2, 4, 1)).network()
    (case,) = cases_of(network, stalls.constrained_property(network, 0, 1, [1], 9, [([1, 2], 0.5)]))
    upper = cheapest_root(case, case.region, rules=Rules("neurons")).problem.relaxation.region.upper
    assert (upper >= [0.5, 0.25]).all()
    assert upper == pytest.approx([0.5, 0.25])
    assert not shrunk(stalls.constrained_property(network, 0, 1, [1], 9, [([1, 2], -0.1)]).regions[0]).goals
