"""Labels, probabilities, comparisons and computed indices, and how goals on them are restated."""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto

import rsb
from onnx_graphs import ML, Graph, ints
from rsb.formats import Goal, Property, Region, box_property, cases_of
from rsb.formats.onnx import read_network

GRID = np.array(list(product([-1.0, 0.0, 1.0], repeat=4)))  # full of ties
LABEL, P0, P1, P2 = np.eye(4)


def as_float(graph, tensor):
    return graph.Cast(tensor, to=TensorProto.FLOAT)


def assert_exact_on(points, graph, outputs=None):
    network = read_network(graph.model(outputs))
    np.testing.assert_allclose(network.evaluate(points), [network.replay(point) for point in points], atol=1e-6)
    return network


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize(
    "build",
    [
        *(
            lambda g, name=name, last=last: getattr(g, name)("x", select_last_index=last)
            for name in ("ArgMax", "ArgMin")
            for last in (0, 1)
        ),
        lambda g: g.ArgMax(g.Gather("x", ints(0, 0))),
        *(
            lambda g, name=name: getattr(g, name)("x", g.Gather("x", ints(1, 2, 3, 0)))
            for name in ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
        ),
        *(
            lambda g, name=name: getattr(g, name)(*g.Split(g.Cast("x", to=TensorProto.BOOL), num_outputs=2, outputs=2))
            for name in ("And", "Or", "Xor")
        ),
        lambda g: g.Where(g.Not(g.Less("x", g.Neg("x"))), g.Gather("x", ints(1)), g.Add("x", "x")),
        lambda g: g.Round(g.Add(g.Mul(as_float(g, "x"), [1.0, 2.0, 0.4, 0.1]), 0.5)),
        lambda g: g.Cast(g.Mul(as_float(g, "x"), [0.5, 1.5, 2.0, 2.5]), to=TensorProto.INT64),
        lambda g: g.ThresholdedRelu(as_float(g, "x")),
    ],
)
def test_ties_fall_as_in_onnxruntime(build, dtype):
    graph = Graph((4,), dtype=dtype)
    assert_exact_on(GRID, graph, build(graph))


@pytest.mark.parametrize(
    "build",
    [
        lambda g, index: g.Gather((2, 3, 2), index, axis=1),
        lambda g, index: g.Gather(g.Mul(as_float(g, "x"), (3, 1)), index),
        lambda g, index: g.GatherElements(g.Mul(as_float(g, "x"), (3, 1)), g.Unsqueeze(index, ints(0))),
        lambda g, index: g.OneHot(g.Mul(index, np.array(2)), np.array(2), [3.0, -1.0], axis=0),
    ],
)
@pytest.mark.parametrize("is_label", [False, True])
def test_computed_indices(build, is_label):
    g = Graph((4,), dtype=np.int64)
    labels = g.ArgMax(g.Mul(as_float(g, "x"), (3, 1)), keepdims=0)
    assert_exact_on(GRID, g, build(g, g.Sub(labels, np.array(1)) if is_label else "x"))


def test_an_index_out_of_range_gives_no_outputs_and_so_no_witness():
    graph = Graph((1,), dtype=np.int64)
    graph.Gather([1.0, 2.0, 3.0], "x")
    assert np.isnan(read_network(graph.model()).replay(np.array([3]))).all()
    assert rsb.verify_box(graph.model(), -9, 9, [([1], 1)], timeout=20).witness.inputs.item() in (-3, 0)


def classifier(last=0, values=(5, -2, 9)):
    g = Graph((1, 3))
    probabilities = g.Softmax("x")
    label = g.ArrayFeatureExtractor(ints(*values), g.ArgMax(probabilities, axis=1, select_last_index=last), domain=ML)
    return g.model([label, probabilities])


def two_labels():
    g = Graph((2, 2))
    return g.model([g.ArgMin("x", axis=1), g.Softmax("x")])


def random_goal(random, labels, outputs, inputs):
    """Its rows are on a label, on two labels, on one probability or on two, and some name an input."""
    unit, rows, limits = np.eye(outputs), [], []
    for _ in range(random.integers(1, 4)):
        label, other = unit[random.integers(labels, size=2)]
        first, second = unit[random.integers(labels, outputs, size=2)]
        row, limit = [
            (label, random.choice([-2, 0, 0.5, 1, 5, 9])),
            (label - other, 0),
            (first - second, 0),
            (first, random.choice([-0.1, 0.3, 0.6, 1.2])),
        ][random.choice([0, 0, 0, 1, 2, 3])]
        factor = random.choice([-2, -1, 1, 4])
        rows.append(factor * row), limits.append(factor * limit)
    named = np.outer(random.random(len(rows)) < 0.3, np.eye(inputs)[0]) / 128 if random.random() < 0.3 else None
    return Goal(np.array(rows), np.array(limits, float), random.random(len(rows)) < 0.5, named)


@pytest.mark.parametrize(
    ("model", "labels"),
    [(classifier(), 1), (classifier(1, (1, 0, 1)), 1), (two_labels(), 2)],
    ids=["first", "last", "two"],
)
@pytest.mark.parametrize("arithmetic", ["exact", "rounded"])
def test_restated_goals_keep_the_counterexamples(model, labels, arithmetic):
    network, random = read_network(model, arithmetic=arithmetic), np.random.default_rng(0)
    size = network.input_size
    points = np.unique(GRID[:, :size], axis=0) * 0.7 + 0.125
    points = network.rounded(points[random.permutation(len(points))[:27]])
    outputs, seen = [network.replay(point) for point in points], set()
    for _ in range(60):
        goals = tuple(random_goal(random, labels, network.output_size, size) for _ in range(random.integers(1, 4)))
        if any(_compares_across_groups(goal, network) for goal in goals):
            continue
        region = Region(-np.ones(size), np.ones(size), goals)
        cases = cases_of(network, Property(size, network.output_size, (region,), np.zeros(size, bool)))
        for point, written in zip(points, outputs, strict=True):
            is_met = any(goal.is_met(point, written) for goal in goals)
            restated = [(goal, case.network.evaluate(point[None])[0]) for case in cases for goal in case.region.goals]
            is_kept = any(goal.is_met(point, values) for goal, values in restated)
            assert is_kept == is_met or (is_kept and arithmetic == "rounded")  # a run may break a tie either way
            seen.add(is_met)
    assert seen == {False, True}


def _compares_across_groups(goal, network):
    """Those rows stay on the probabilities, where rounding decides a tie."""
    probabilities = network.decisions.probabilities
    groups = [{probabilities[at].first for at in np.flatnonzero(row) if at in probabilities} for row in goal.outputs]
    return any(len(named) > 1 for named in groups)


def searched(model, unsafe, arithmetic="exact"):
    network = read_network(model, arithmetic=arithmetic)
    return cases_of(network, box_property(network, -1, 1, unsafe, False))


def test_any_other_label_is_one_row_for_each_rival_and_no_neuron():
    (case,) = searched(classifier(values=(0, 1, 2)), [(LABEL, 0), (-LABEL, -2)])
    assert [goal.strict.tolist() for goal in case.region.goals] == [[False], [True]]
    assert case.network.layers == ()


def test_a_label_that_never_occurs_leaves_nothing_to_search():
    assert searched(classifier(), [([LABEL, -LABEL], [4, 1])]) == []


def test_a_threshold_on_a_probability_is_one_on_its_logarithm():
    (case,) = searched(classifier(), [(P1, 0.1)])
    assert case.region.goals[0].limits.tolist() == [np.log(0.1)]
    (rounded,) = searched(classifier(), [(P1, 0.1)], "rounded")
    assert 0 < rounded.region.goals[0].limits.item() - np.log(0.1) < 1e-5
    assert "exp" not in [layer.activation for one in (case, rounded) for layer in one.network.layers]


def test_outputs_that_no_goal_reads_are_not_bounded():
    g = Graph((1,))
    (case,) = searched(g.model([g.Exp("x"), g.Sin(g.Relu("x"))]), [([1, 0], 0.5)])
    assert [layer.activation for layer in case.network.layers] == ["exp"]


@pytest.mark.parametrize("arithmetic", ["exact", "rounded"])
def test_relus_side_by_side_are_one_layer_of_those_that_a_goal_reads(arithmetic):
    g = Graph((2,))
    (case,) = searched(g.model([g.Relu("x"), g.Relu(g.Neg("x"))]), [([1, 0, 0, 1], 0.5)], arithmetic)
    assert [len(layer.bias) for layer in case.network.layers] == [2]
    assert case.network.evaluate(np.array([[0.25, -0.75]])).tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize(("last", "verdict"), [(0, "unsat"), (1, "sat")])
def test_a_tie_at_the_edge_of_the_box_goes_as_argmax_breaks_it(last, verdict):
    result = rsb.verify_box(classifier(last), [1, 0, -1], [2, 1, 0], [(LABEL, 0)], timeout=20, arithmetic="exact")
    assert result.verdict == verdict
    if last:
        assert result.witness.outputs.tolist()[:1] == [-2] and len(result.witness.outputs) == 4


@pytest.mark.parametrize(
    ("head", "row", "extreme"),
    [
        ("Softmax", [-1, 0, 0], -np.e / (np.e + 2)),
        ("Softmax", [1, 2, 0], 3 / (np.e + 2)),
        ("LogSoftmax", [1, 0, 0], -np.log(1 + 2 * np.e)),
    ],
)
@pytest.mark.parametrize(("margin", "verdict"), [(-0.01, "unsat"), (0.01, "sat")])
def test_thresholds_after_a_head(head, row, extreme, margin, verdict):
    graph = Graph((1, 3))
    getattr(graph, head)("x")
    assert rsb.verify_box(graph.model(), 0, 1, [(row, extreme + margin)], timeout=20).verdict == verdict


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
def test_linear_classifier(transform):
    g = Graph((2, 2))
    weights = {"coefficients": [1.0, 0.0, 0.0, 1.0, 0.5, 0.5], "intercepts": [0.0, 0.0, 0.25]}
    outputs = g.LinearClassifier(
        "x", classlabels_ints=[4, 2, 8], post_transform=transform, outputs=2, domain=ML, **weights
    )
    assert list(assert_exact_on(GRID, g, outputs).decisions.labels) == [0, 1]


@pytest.mark.parametrize(("threshold", "verdict"), [(1.5e-16, "sat"), (1.2e-16, "unsat"), (1e-40, "unsat")])
def test_a_small_threshold_on_the_second_of_two_probabilities(threshold, verdict):
    graph = Graph((1, 2))
    graph.Softmax("x")  # on this box the second falls to 1.27e-16
    (case,) = searched(graph.model(), [([0, 1], threshold)])
    np.testing.assert_allclose(case.region.goals[0].limits, [np.log(threshold)], rtol=1e-14)
    assert rsb.verify_box(graph.model(), [36.45, 0], [36.6, 0], [([0, 1], threshold)], timeout=20).verdict == verdict


@pytest.mark.parametrize("hidden", [-1e8, -1e30])
def test_a_computed_mask_does_not_round_away_what_it_shows(hidden):
    g = Graph((2,))
    g.Where(g.input("shown", (2,), bool), g.Add("x", [0.1, 0.25]), [hidden])
    assert_exact_on(np.array([[1.0, 1, 1, 0], [0, 1, 0, 1]]), g)
    for limit, verdict in (1.09, "sat"), (1.11, "unsat"):
        assert rsb.verify_box(g.model(), [0, 0, 1, 0], 1, [([-1, 0], -limit)], timeout=20).verdict == verdict
