"""Verdicts on curves, jumps and products: at the edges of domains, on jumps, and in the environments."""

import numpy as np
import pytest

import rsb
from curved import CURVED, curved_model
from onnx_graphs import Graph
from rsb.formats.onnx import read_network
from rsb.instances import BoxInstance
from rsb_env import BranchingEnv, ProofEnv

WAYS = [{}, {"strategy": "schedule", "splitting": "neurons"}, {"branching": "fsb"}]
each_way = pytest.mark.parametrize("way", WAYS, ids=["default", "schedule", "fsb"])


def model_of(function, inputs=1):
    graph = Graph((1, inputs), opset=20)
    function(graph)
    return graph.model()


def below(function, lower, upper, limit, **way):
    """Looks for a first output of at most `limit`."""
    model = model_of(function, np.size(lower))
    return rsb.verify_box(model, lower, upper, [([1], limit)], max_subproblems=3000, **way)


def parabola(graph, least):
    """(x - 1)² + least, written so that its bounds on a wide box reach below zero."""
    return graph.Add(graph.Mul("x", graph.Sub(graph.Relu(graph.Add("x", 9.0)), 11.0)), 1.0 + least)


def saddle(graph):
    """y sin x - y sin x + 0.25, with the two sines written differently."""
    x, y = graph.Split("x", axis=1, num_outputs=2, outputs=2)
    return graph.Add(graph.Sub(graph.Mul(graph.Sin(x), y), graph.Mul(graph.Cos(graph.Sub(x, np.pi / 2)), y)), 0.25)


@each_way
@pytest.mark.parametrize("name", ["Log", "Sqrt", "Reciprocal"])
def test_an_argument_that_may_leave_the_domain_gives_unknown_and_says_why(name, way):
    result = below(lambda graph: graph.Abs(getattr(graph, name)("x")), -1, 2, -1, **way)
    assert result.verdict == "unknown"
    assert f"argument of {name.lower()}" in result.reason


@each_way
def test_a_counterexample_is_found_where_the_network_is_defined(way):
    result = below(lambda graph: graph.Neg(graph.Log("x")), -1, 2, -0.5, **way)
    assert result.verdict == "sat"
    assert result.witness.inputs[0] > np.exp(0.5)


@each_way
@pytest.mark.parametrize(("limit", "verdict"), [(np.log(0.2), "unsat"), (np.log(0.26), "sat")])
def test_a_loose_interval_is_brought_into_the_domain(limit, verdict, way):
    assert below(lambda graph: graph.Log(parabola(graph, 0.25)), -4, 4, limit, **way).verdict == verdict


def test_the_box_is_halved_where_no_bound_of_the_whole_keeps_to_the_domain(monkeypatch):
    def verdict():
        return below(lambda graph: graph.Log(saddle(graph)), [-3, -3], [3, 3], np.log(0.15)).verdict

    assert verdict() == "unsat"
    monkeypatch.setattr("rsb.search.domain_parts.MOST_PARTS", 1)
    assert verdict() == "unknown"


@each_way
@pytest.mark.parametrize(
    ("function", "lower", "upper", "limit"),
    [
        (lambda graph: graph.Sqrt("x"), 0, 4, -1e-6),
        (lambda graph: graph.Sqrt(graph.Sub("x", 1.0)), 1, 2, -1e-6),
        (lambda graph: graph.Sqrt(graph.Relu("x")), -1, 1, -1e-6),
        (lambda graph: graph.Sqrt(graph.ReduceSum(graph.Mul("x", "x"))), [-1, -1], [1, 2], -1e-6),
        (lambda graph: graph.Floor("x"), 3, 5.5, 2.5),
        (lambda graph: graph.Sign("x"), 0, 1, -0.5),
        (lambda graph: graph.Sign(graph.Relu("x")), -1, 1, -0.5),
        (lambda graph: graph.Sub("x", graph.Floor("x")), -2.5, 7, -1e-3),
        (lambda graph: graph.Add(graph.Sign("x"), graph.Sign(graph.Neg("x"))), -1, 1, -0.5),
    ],
)
def test_an_interval_may_end_on_the_edge_of_a_domain_or_on_a_jump(function, lower, upper, limit, way):
    assert below(function, lower, upper, limit, **way).verdict == "unsat"


@each_way
@pytest.mark.parametrize(
    ("function", "lower", "upper", "limit", "point"),
    [
        (lambda graph: graph.Abs(graph.Sign("x")), -1, 3, 0.5, 0),
        (lambda graph: graph.Neg(graph.Floor("x")), -1, 3, -3, 3),
    ],
)
def test_a_counterexample_that_lies_on_a_jump_alone_is_not_lost(function, lower, upper, limit, point, way):
    result = below(function, lower, upper, limit, **way)
    assert (result.verdict, result.witness.inputs.tolist()) == ("sat", [point])


@pytest.mark.usefixtures("no_attacks")
@each_way
@pytest.mark.parametrize("divisor", [3.0, 7.0, 49.0])
def test_a_weight_that_was_rounded_on_import_decides_no_jump(divisor, way):
    def reaches_one(graph):
        return graph.Neg(graph.Cast(graph.GreaterOrEqual(graph.Div("x", divisor), 1.0), to=1))

    assert below(reaches_one, 0, divisor, -0.5, **way).verdict != "unsat"


def test_factors_of_very_different_sizes_keep_their_product():
    def product(graph):
        return graph.Mul(*graph.Split("x", axis=1, num_outputs=2, outputs=2))

    box = [1e6, -1e-6], [1e6 + 1, 1e-6]
    assert [below(product, *box, limit).verdict for limit in (-1.001, -0.999)] == ["unsat", "sat"]


def near_the_least(kind, margin):
    """A box, and a limit that lies below the least sampled output by a share of the outputs' range."""
    model = curved_model(kind)
    values = read_network(model).evaluate(np.random.default_rng(0).uniform(-0.7, 0.7, (40_000, 3)).clip(-0.6, 0.6))[
        :, 0
    ]
    return model, -0.6, 0.6, [([1, 0], values.min() - margin * np.ptp(values))]


@pytest.mark.usefixtures("no_attacks")
@pytest.mark.parametrize("splitting", ["neurons", "inputs"])
@pytest.mark.parametrize("kind", CURVED)
def test_the_search_alone_agrees_with_sampling(kind, splitting):
    is_ill_suited = (kind, splitting) == ("attention", "neurons")  # its many squares suit input splits
    room, arithmetic = (1.5, "exact") if is_ill_suited else (0.05, "rounded")
    for margin, verdict in (room, "unsat"), (-0.02, "sat"):
        question = near_the_least(kind, margin)
        assert rsb.verify_box(*question, splitting=splitting, max_work=6e10, arithmetic=arithmetic).verdict == verdict


@pytest.mark.parametrize("kind", CURVED)
@pytest.mark.parametrize(
    "make",
    [
        lambda instances: ProofEnv(instances, observation="moves_and_graph"),
        BranchingEnv,
    ],
    ids=["proof", "branching"],
)
def test_the_environments_step_with_finite_observations(make, kind):
    env, random = make([BoxInstance(*near_the_least(kind, 0.002))]), np.random.default_rng(0)
    observation, _ = env.reset(seed=0)
    for _ in range(25):
        assert env.observation_space.contains(observation)
        observation, reward, ended, cut_short, _ = env.step(random.choice(np.flatnonzero(env.action_masks())))
        assert np.isfinite(reward)
        if ended or cut_short:
            observation, _ = env.reset()
