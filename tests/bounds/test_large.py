"""Networks that keep their convolutions as operators. The threshold is lowered, so that small ones do."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

import rsb
from onnx_graphs import Graph, ints
from rsb.bounds import Effort, Relaxation
from rsb.bounds.expressions import TooDense
from rsb.bounds.folding import Folding
from rsb.bounds.large import ErrorNorms, forecast_blocks
from rsb.formats import Affine, Convolution, Goal, Layer
from rsb.formats.onnx import read_network
from rsb.search import Rules, Verification, cheapest_root
from rsb.search.problem import goals_of
from rsb.strategies.features.graph import connections_of
from rsb.support import NEVER, InputError
from tiny import Tiny, box_property, case_of, dual_root, exact


def residual(graph):
    first = graph.Relu(graph.Conv("x", (9, 2, 3, 3), (9,), pads=[1] * 4))
    branch = graph.Conv(graph.Relu(graph.Conv(first, (5, 9, 3, 3), strides=[2, 2], pads=[1] * 4)), (4, 5, 1, 1), (4,))
    return graph.Relu(graph.Add(branch, graph.Conv(first, (4, 9, 2, 2), strides=[2, 2])))


def pooled(graph):
    first = graph.MaxPool(graph.Relu(graph.Conv("x", (3, 2, 2, 3), dilations=[2, 1])), kernel_shape=[2, 2])
    return graph.Tanh(graph.Conv(graph.Pad(first, ints(0, 0, 0, 0, 0, 0, 1, 1)), (4, 3, 2, 2), (4,)))


def enlarged(graph):
    first = graph.Relu(graph.ConvTranspose("x", (2, 2, 3, 3), (2,), strides=[2, 2], pads=[1, 0, 0, 1]))
    twice = graph.Resize(first, "", [1.0, 1.0, 2.0, 1.0])
    grouped = graph.Relu(graph.Conv(twice, (16, 1, 3, 3), group=2, strides=[8, 4]))
    return graph.Conv(grouped, (4, 16, 1, 1))


each_kind = pytest.mark.parametrize("kind", [residual, pooled, enlarged])


def model_of(kind):
    graph = Graph((1, 2, 6, 6))
    graph.Gemm(graph.Flatten(kind(graph)), (36, 3), alpha=0.1)
    return graph.model()


@pytest.fixture
def as_operators(monkeypatch):
    monkeypatch.setattr("rsb.formats.onnx.arithmetic._FEWEST_WEIGHTS_OF_AN_OPERATOR", 1)
    monkeypatch.setattr("rsb.bounds.folding._LEAST_WORK_OF_A_SWEEP", 0)
    monkeypatch.setattr("rsb.bounds.expressions._FEWEST_BLOCKS_TO_COMPACT", 0)

    def read(model):
        with monkeypatch.context() as patch:
            patch.setattr("rsb.formats.onnx.builder.MOST_UNROLLED", 0)
            network = read_network(model)
        assert network.is_large
        return network

    return read


def root_of(case):
    return cheapest_root(case, case.region, rules=Rules("neurons"))


def points(count, radius=0.2):
    return np.random.default_rng(0).uniform(-2 * radius, 2 * radius, (count, 72)).clip(-radius, radius)


@each_kind
def test_the_operators_are_their_unrolled_matrices_and_have_no_larger_gain(kind, as_operators):
    network, unrolled = as_operators(model_of(kind)), read_network(model_of(kind))
    np.testing.assert_allclose(network.evaluate(points(5)), unrolled.evaluate(points(5)), rtol=1e-10)
    assert connections_of(network).shape == (sum(network.output.weight.shape),) * 2
    for layer in network.layers:
        if isinstance(layer, Convolution):
            matrix = layer.weight.tocsr().toarray()
            np.testing.assert_allclose(layer.weight @ np.eye(matrix.shape[1]), matrix, atol=1e-12)
            assert layer.weight.gain / 8 < np.linalg.norm(matrix, 2) <= layer.weight.gain


@each_kind
@pytest.mark.parametrize("density", [1e9, 0], ids=["folded", "in layers"])
@pytest.mark.parametrize("effort", [Effort(0), Effort(20), Effort(10, 4)], ids=["plain", "optimised", "branched"])
def test_root_bounds_hold_every_sample_and_are_about_those_of_the_unrolled_network(
    kind, density, effort, as_operators, monkeypatch
):
    monkeypatch.setattr("rsb.bounds.sizes._MOST_DENSITY", density)
    cases = [case_of(read(model_of(kind)), [1, -1, 1], 0, -0.2, 0.2) for read in (as_operators, read_network)]
    ours, unrolled = (Relaxation(case.network, case.region, effort) for case in cases)
    assert ours.keeps_layers == (not density)
    variables = ours.network.variables(points(500))
    for layer, (lower, upper) in zip(ours.network.layers, map(np.transpose, ours.intervals), strict=True):
        z = layer.weight @ variables[: layer.weight.shape[1]] + layer.bias[:, None]
        assert ((lower <= z.min(axis=1)) & (z.max(axis=1) <= upper)).all()
    gaps = [-dual_root(*pair).bound for pair in zip(cases, (ours, unrolled), strict=True)]
    assert 0 < gaps[0] < 1.1 * gaps[1]


@pytest.mark.parametrize("threads", [1, 2])
def test_ends_that_climb_together_are_true_and_as_tight_as_those_that_climb_alone(threads, monkeypatch):
    monkeypatch.setattr("rsb.bounds.folding._LEAST_WORK_OF_A_SWEEP", 0)
    alone = Tiny.random(0, (2, 20, 20, 20, 1)).network("exact")
    last = alone.output.weight.shape[1]
    named = Layer(csr_array((1, last)), np.zeros(1), "identity")  # any linked layer allows sweeps
    together = replace(alone, layers=(*alone.layers, named), output=Affine(csr_array((1, last + 1)), np.zeros(1)))
    grid, third = np.stack(np.meshgrid(*[np.linspace(-1, 1, 200)] * 2), -1).reshape(-1, 2), alone.layers[2]
    z, widths = third.weight @ alone.variables(grid)[:42] + third.bias[:, None], []
    for effort in Effort(0), Effort(20), Effort(10, 16):
        ends = [
            Relaxation(one, case_of(alone, [1], 0).region, effort, threads=threads).intervals[2]
            for one in (together, alone)
        ]
        assert ((ends[0][:, 0] <= z.min(axis=1)) & (z.max(axis=1) <= ends[0][:, 1])).all()
        widths.append([np.minimum(-one[:, 0], one[:, 1]).clip(0).sum() for one in ends])
    assert widths[0][0] > widths[1][0] > widths[2][0]
    assert all(ours < 1.1 * theirs for ours, theirs in widths)


@each_kind
def test_the_attack_and_the_search_give_the_unrolled_networks_verdicts(kind, monkeypatch):
    model, centre = model_of(kind), np.random.default_rng(1).standard_normal(72)
    values = read_network(model).evaluate(centre + points(2000, 0.01))[:, 0]
    box, limits = (centre - 0.01, centre + 0.01), (values.min(), values.min() - 2 * np.ptp(values))
    monkeypatch.setattr("rsb.formats.onnx.builder.MOST_UNROLLED", 0)
    verdicts = [rsb.verify_box(model, *box, [([1, 0, 0], limit)], max_work=1e10).verdict for limit in limits]
    assert verdicts == ["sat", "unsat"]


def test_rounding_errors_stay_small_through_many_wide_convolutions(as_operators):
    graph, value = Graph((1, 32, 4, 4)), "x"
    for _ in range(16):
        filters = graph.random.standard_normal((32, 32, 3, 3)).astype(np.float32) / 12
        value = graph.Relu(graph.Conv(value, filters, pads=[1] * 4))
    network, point = exact(as_operators(graph.model())), np.random.default_rng(0).standard_normal(512)
    case = case_of(network, np.ones(512), 0, point, point + 1e-12)
    lower, upper = Relaxation(case.network, case.region, Effort(0)).outputs.T
    outputs = network.evaluate(point[None])[0]
    assert ((lower <= outputs) & (outputs <= upper)).all()
    assert (upper - lower).max() < 0.02  # row by row, the bound would be in the thousands


def test_only_what_a_goal_reads_is_bounded(as_operators):
    graph = Graph((1, 2, 12, 12))
    graph.Conv(graph.Relu(graph.Conv("x", (4, 2, 3, 3))), (1, 4, 3, 3))
    case = case_of(as_operators(graph.model()), np.eye(64)[0], 0)
    assert [len(layer.bias) for layer in case.network.layers] == [36, 36, 1]


def test_many_goals_are_left_open_as_they_would_be_one_by_one(monkeypatch):
    network, random = read_network(model_of(residual)), np.random.default_rng(0)
    case, rows = case_of(network, [1, 1, 1], 0, -0.05, 0.05), random.standard_normal((70, 2, 3))
    limits = rows @ network.evaluate(np.zeros((1, 72)))[0] - random.uniform(0, 8, (70, 2))
    goals = tuple(Goal(*pair, np.zeros(2, bool)) for pair in zip(rows, limits, strict=True))
    case = replace(case, region=replace(case.region, goals=goals))
    together = root_of(case)
    monkeypatch.setattr("rsb.search.neuron_problem._MANY_GOALS", 100)
    assert goals_of([together]) == goals_of([root_of(case)])
    assert 0 < together.goals <= len(together.problem.relaxation.not_excluded(goals, NEVER)) < 60


def test_a_folded_form_that_is_too_large_is_foreseen_and_refused_before_it_is_made(as_operators, monkeypatch):
    graph = Graph((1, 4, 16, 16))
    graph.ReduceSum(graph.Conv(graph.Relu(graph.Conv("x", (8, 4, 3, 3))), (16, 8, 3, 3)))
    case = case_of(as_operators(graph.model()), [1], 0)
    assert forecast_blocks(case.network, np.arange(1024)) == pytest.approx(144 * 4 * 25, rel=0.4)
    monkeypatch.setattr("rsb.bounds.sizes.MAX_BLOCKS", 10_000)
    assert Relaxation(case.network, case.region, Effort(0)).keeps_layers
    monkeypatch.setattr("rsb.bounds.sizes._MOST_WEIGHTS_IN_LAYERS", 10_000)
    with pytest.raises(InputError, match=r"^the network: too large on this box: its folded form passes 80,000,000"):
        Verification(case.network, box_property(case.network, [1], 0))


def test_the_layers_are_kept_if_the_folded_form_turns_out_too_large(as_operators, monkeypatch):
    case = case_of(as_operators(model_of(residual)), [1, -1, 1], 0, -0.2, 0.2)
    monkeypatch.setattr("rsb.bounds.folding.MOST_KEPT_BLOCKS", 10)
    with pytest.raises(InputError, match="too large on this box"):
        Relaxation(case.network, case.region, Effort(0))
    monkeypatch.setattr("rsb.bounds.folding.MOST_KEPT_BLOCKS", 10**6)
    monkeypatch.setattr("rsb.bounds.sizes._MOST_DENSITY", 1e9)
    add = Folding.add

    def add_in_layers_only(folding, *arguments, **keywords):
        if not folding.keeps_layers and len(folding.intervals) > 2:
            raise TooDense
        add(folding, *arguments, **keywords)

    monkeypatch.setattr(Folding, "add", add_in_layers_only)
    assert root_of(case).problem.relaxation.keeps_layers


def test_a_convolution_of_what_a_maximum_adds_is_not_bounded_as_one_of_the_maximum(as_operators):
    graph = Graph((1, 2, 3))
    a, b = graph.Split("x", outputs=2, axis=1, num_outputs=2)
    graph.Conv(graph.Sub(graph.Max(a, b), a), np.ones((1, 1, 3), np.float32))
    root = root_of(case_of(as_operators(graph.model()), [1], 1, 5, 6))
    assert not root.closed
    np.testing.assert_allclose(root.problem.relaxation.intervals[-1], [[0, 3]], atol=1e-5)


@pytest.mark.parametrize(
    ("weights", "columns", "expected"),
    [
        ([1, 1, 1, 1, 5, 5], [0, 0, 0, 0, 2, 3], [0, 0, 10]),
        ([1, 1, 1, 1, 1, 1], [2, 2, 0, 1, 0, 1], [2, 0, 0]),
        ([1, 1, 1e-170, 1e-170, 0, 0], [2, 3, 2, 3, 0, 1], [2, 2e-170, 0]),
    ],
    ids=["earlier rows repeat a variable", "it repeats an inexact variable", "its squares underflow"],
)
def test_the_error_of_a_row_is_what_its_variables_can_leave_in_it(weights, columns, expected):
    norms, errors = ErrorNorms(), np.array([0.0, 0, 1, 1])
    norms.add(2, errors[2:], np.inf)
    affine = Affine(csr_array((np.array(weights, float), columns, [0, 2, 4, 6]), (3, 4)), np.zeros(3))
    found, length = norms.passed_on(affine, affine.magnitude @ errors, np.zeros(3))
    np.testing.assert_allclose(found, expected)
    assert length >= np.linalg.norm(expected)
    assert affine.weight.indices.tolist() == columns


def test_a_window_may_have_many_terms_and_a_long_one_among_them(as_operators):
    size = 1 << 18  # times the blocks of the sum, that is zero in int32
    graph = Graph((1, size, 1))
    terms = graph.Concat(graph.ReduceSum("x"), graph.Slice("x", ints(1), ints(size), ints(1)), axis=1)
    graph.Conv(terms, np.ones((1, size, 1), np.float32))
    case = case_of(exact(as_operators(graph.model())), [1], 0)
    outputs = Relaxation(case.network, case.region, Effort(0)).outputs
    np.testing.assert_allclose(outputs, [[1 - 2 * size, 2 * size - 1]])
