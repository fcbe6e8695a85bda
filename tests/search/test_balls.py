"""Balls in the L1 and L2 norms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq

import rsb
from certified import any_move, convolved, dense
from onnx_graphs import Graph
from rsb.attack import attack
from rsb.bounds import Effort, Relaxation
from rsb.formats import Ball, Goal, Property, Region, cases_of
from rsb.formats.onnx import read_network
from rsb.formats.vnnlib import read_property, write_property
from rsb.search import Verification
from rsb.strategies import strategy_named
from rsb.support import Deadline

orders = pytest.mark.parametrize("order", [1, 2])


def region_of(size, order, radius, seed=0):
    """The box cuts the ball, fixes an input off its centre, and has one that the ball leaves alone."""
    random = np.random.default_rng(seed)
    centre, weight = random.uniform(-0.5, 0.5, size), random.uniform(0.7, 1.5, size) / radius
    weight[1] = 0
    lower, upper = centre + radius * random.choice([0, 0.1, 0.3, 2], (2, size)) * [[-1], [1]]
    lower[0] = upper[0] = np.float32(centre[0] + radius / 5)
    lower[1], upper[1] = centre[1] - radius / 20, centre[1] + radius / 20
    return Region(lower, upper, (), ball=Ball(centre, weight, order))


def least_points(region, slopes):
    """Of linear functions, by a search for the ball's price."""
    ball, points = region.ball, []
    for slope in slopes:

        def at(price, slope=slope):
            if ball.order == 2:
                return (ball.centre - slope / (price * ball.weight**2 + 1e-30)).clip(region.lower, region.upper)
            is_worth = np.abs(slope) > price * ball.weight
            return np.where(is_worth, -1e9 * np.sign(slope), ball.centre).clip(region.lower, region.upper)

        if ball.norms(at(0)) <= 1:
            points.append(at(0))
            continue
        price = brentq(lambda price, at=at: ball.norms(at(price)) - 1, 0, 1e6, xtol=1e-14)
        outer, inner = at(price * (1 - 1e-9)), at(price * (1 + 1e-9))
        share = (1 - ball.norms(inner)) / (ball.norms(outer) - ball.norms(inner))
        points.append(inner + share * (outer - inner))
    return np.array(points)


def lowest(network, region):
    """The least first output that a local search meets."""
    points = least_points(region, np.random.default_rng(0).normal(size=(8, network.input_size)))
    steps, best = 1e-6 * np.eye(network.input_size), np.inf
    for turn in range(25):
        values = network.evaluate(points)[:, 0]
        slopes = [network.evaluate(point + steps)[:, 0] - value for point, value in zip(points, values, strict=True)]
        points, best = (
            points + 3 / (turn + 3) * (least_points(region, np.array(slopes) * 1e6) - points),
            min(best, *values),
        )
    return best


def asked(network, region, limit, strategy="learned", splitting="auto"):
    goal = Goal(np.eye(1, network.output_size), np.array([limit]), np.zeros(1, bool))
    prop = Property(
        network.input_size, network.output_size, (replace(region, goals=(goal,)),), np.zeros(network.input_size, bool)
    )
    result = Verification(network, prop, splitting).run(strategy_named(strategy), Deadline(None), max_work=3e10)
    assert not (result.witness and region.ball) or region.ball.norms(result.witness.inputs) <= 1
    return result


def perceptron(sizes, activation="Relu", seed=0):
    dense(graph := Graph((1, sizes[0]), seed=seed), "x", sizes, activation)
    return read_network(graph.model())


@orders
@pytest.mark.parametrize("size", [4, 40, 700])
@pytest.mark.parametrize("splitting", ["neurons", "inputs"])
def test_a_linear_bound_is_exact(order, size, splitting):
    network, region = perceptron((size, 1)), region_of(size, order, 0.5, seed=size)
    least = network.evaluate(least_points(region, network.output.weight.toarray())).item()
    proof = asked(network, region, least - 1e-6 * size - 1e-5, splitting=splitting)
    assert (proof.verdict, proof.subproblems) == ("unsat", 0)
    assert asked(network, region, least + 1e-6 * size, splitting=splitting).verdict == "sat"


@orders
@pytest.mark.parametrize("effort", [Effort(0), Effort(10), Effort(5, 4)], ids=["crown", "slopes", "leaves"])
@pytest.mark.parametrize("kind", ["dense", "convolved", "large"])
def test_intervals_hold_and_those_of_the_first_layer_are_reached(monkeypatch, order, effort, kind):
    if kind == "dense":
        network = perceptron((30, 20, 20, 2))
    else:
        monkeypatch.setattr("rsb.bounds.folding._LEAST_WORK_OF_A_SWEEP", 0)
        monkeypatch.setattr("rsb.formats.onnx.builder.MOST_UNROLLED", 0 if kind == "large" else 10**9)
        graph = Graph((1, 1, 7, 7))
        hidden = graph.Relu(convolved(graph, graph.Relu(convolved(graph, "x", 1, 2)), 2, 2))
        dense(graph, graph.Flatten(hidden), (18, 8, 2), "Relu")
        network = read_network(graph.model())
    region, first = region_of(network.input_size, order, 2 / order), network.layers[0]
    slopes = (first.weight @ np.eye(network.input_size)).repeat(2, axis=0) * np.resize([1, -1], 2 * len(first.bias))[
        :, None
    ]
    variables = network.variables(least_points(region, slopes))
    on_ball, on_box = (Relaxation(network, own, effort).intervals for own in (region, replace(region, ball=None)))
    for layer, intervals in zip(network.layers, on_ball, strict=True):
        z = layer.weight @ variables[: layer.weight.shape[1]] + layer.bias[:, None]
        assert (intervals[:, :1] <= z + 1e-9).all() and (z - 1e-9 <= intervals[:, 1:]).all()
        if layer is first and kind != "large":
            own = (intervals[:, 0] < 0) & (intervals[:, 1] > 0)
            np.testing.assert_allclose(intervals[own], np.column_stack([z.min(axis=1), z.max(axis=1)])[own], atol=1e-3)
    assert np.diff(on_ball[-1]).sum() < 0.9 * np.diff(on_box[-1]).sum()


@orders
@pytest.mark.parametrize(
    "sizes, activation, splitting",
    [((20, 10, 10, 1), "Relu", "auto"), ((4, 16, 16, 1), "Relu", "inputs"), ((14, 6, 6, 1), "Sigmoid", "auto")],
)
def test_the_search_alone_agrees_with_a_local_search(no_attacks, order, sizes, activation, splitting):
    network, region = perceptron(sizes, activation), region_of(sizes[0], order, 2 / order)
    least = lowest(network, region)
    while witness := asked(network, region, least - 0.01).witness:
        least = witness.outputs[0]
    for strategy, own in ("learned", splitting), ("schedule", splitting), (any_move(0), "auto"):
        assert asked(network, region, least + 1e-3, strategy, own).verdict == "sat"
        assert asked(network, region, least - 0.03, strategy, own).verdict == "unsat"
    assert asked(network, replace(region, ball=None), least - 0.03).verdict == "sat"


@orders
def test_a_leaf_is_decided_on_the_ball(monkeypatch, no_attacks, order):
    """Without the optimiser's help or lucky points, a goal of two rows is left to the programme."""
    monkeypatch.setattr("rsb.search.neuron_problem._ITERATIONS_OF_A_MIXTURE", 0)
    graph = Graph((1, 50))
    graph.MatMul("x", np.kron(np.eye(2), np.ones((25, 1))).astype(np.float32) * np.float32([1, 8]))
    ball, reach = Ball(np.zeros(50), np.ones(50), order), 0.5 if order == 1 else 12.5**0.5
    for share, verdict in (0.999, "sat"), (1.001, "unsat"):
        goal = Goal(np.eye(2), -share * reach * np.array([1, 8]), np.zeros(2, bool))
        prop = Property(50, 2, (Region(-np.ones(50), np.ones(50), (goal,), ball=ball),), np.zeros(50, bool))
        assert (
            Verification(read_network(graph.model()), prop).run(strategy_named("upb"), Deadline(None)).verdict
            == verdict
        )


@orders
def test_the_attack_keeps_to_the_ball_and_reaches_its_edge(order):
    network, region = perceptron((100, 20, 20, 1)), region_of(100, order, 1.0)
    least, middle = lowest(network, region), network.evaluate(region.ball.centre[None]).item()
    goal = Goal(np.ones((1, 1)), np.array([least + 0.03 * (middle - least)]), np.zeros(1, bool))
    [case] = cases_of(network, Property(100, 1, (replace(region, goals=(goal,)),), np.zeros(100, bool)))
    assert region.ball.holds(attack(case, [goal], 1).inputs)


def declared(count):
    return "".join(f"(declare-const X_{at} Real)" for at in range(count)) + "(declare-const Y_0 Real)"


@pytest.mark.parametrize(
    "term, limit, order",
    [
        ("(* (- {x} 0.25) (- {x} 0.25))", 4, 2),
        ("(* 3 (- 0.25 {x}) (- 0.25 {x}))", 12, 2),
        ("(* (/ (- {x} 0.25) 2) (/ (- {x} 0.25) 2))", 1, 2),
        ("(+ (* {x} {x}) (* -0.5 {x}) 0.0625)", 4, 2),
        ("(abs (- {x} 0.25))", 2, 1),
        ("(* 2 (abs (- 1 (* 4 {x}))))", 16, 1),
    ],
)
def test_each_spelling_is_one_ball_that_needs_no_box_and_is_written_back(tmp_path, term, limit, order):
    terms = " ".join(term.format(x=f"X_{at}") for at in range(1200))
    (path := tmp_path / "p").write_text(f"{declared(1200)}(assert (<= (+ {terms}) {limit}))(assert (>= Y_0 1))")
    for _ in range(2):
        [region] = (prop := read_property(path)).regions
        assert (prop.output_size, region.ball.order, len(region.goals[0].limits)) == (1, order, 1)
        assert (region.ball.centre == 0.25).all() and (region.ball.weight == 0.5).all()
        np.testing.assert_allclose([region.lower.min(), region.upper.max()], [-1.75, 2.25], rtol=1e-6)
        write_property(prop, path)


SQUARES = "(+ (* X_0 X_0) (* X_1 X_1))"


@pytest.mark.parametrize(
    "asserts, verdict",
    [
        (f"(assert (<= {SQUARES} 1))(assert (>= Y_0 1.42))", "unsat"),
        (f"(assert (<= {SQUARES} 1))(assert (>= Y_0 1.41))", "sat"),
        (f"(assert (>= {SQUARES} 1))(assert (>= Y_0 1.42))", "sat"),
        (f"(assert (<= 0.8 {SQUARES} 1))(assert (<= 0 X_0))(assert (<= 0 X_1))(assert (<= Y_0 0.89))", "unsat"),
        (f"(assert (<= 0.8 {SQUARES} 1))(assert (<= 0 X_0))(assert (<= 0 X_1))(assert (<= Y_0 0.9))", "sat"),
        (f"(assert (or (<= {SQUARES} 1) (>= X_0 1.9)))(assert (>= Y_0 3))", "sat"),
        (f"(assert (<= {SQUARES} 1))(assert (>= X_0 0.8))(assert (>= X_1 0.8))", "unsat"),
        (f"(assert (<= {SQUARES} Y_0))(assert (>= Y_0 1.9))", "sat"),
        (f"(assert (<= {SQUARES} -1))", "unsat"),
        ("(assert (<= (- (* X_0 X_0) (* X_1 X_1)) 1))(assert (>= Y_0 3.9))", "sat"),
        ("(assert (<= (+ (abs X_0) (abs X_1)) 1))(assert (>= Y_0 1.01))", "unsat"),
        ("(assert (<= (+ (abs X_0) (abs X_1)) 1))(assert (>= (* X_0 X_1) 0.26))", "unsat"),
        ("(assert (<= (+ (abs X_0) (abs X_1)) 1))(assert (>= (* X_0 X_1) 0.24))", "sat"),
        ("(assert (<= (* (- (* 10 X_0) 1) (- (* 10 X_0) 1)) 4))(assert (>= Y_0 2.31))", "unsat"),
        ("(assert (<= (* (- (* 10 X_0) 1) (- (* 10 X_0) 1)) 4))(assert (>= Y_0 2.29))", "sat"),
        ("(assert (= X_0 1))(assert (= X_1 2))(assert (= (* (+ (* 3 X_0) 1) X_1) 8))", "sat"),
    ],
)
def test_only_a_ball_is_taken_for_one(tmp_path, asserts, verdict):
    (graph := Graph((1, 2))).MatMul("x", [[1.0], [1.0]])
    (tmp_path / "p").write_text(f"{declared(2)}(assert (<= -2 X_0 2))(assert (<= -2 X_1 2)){asserts}")
    assert rsb.verify(graph.model(), tmp_path / "p", max_work=1e10).verdict == verdict


@pytest.mark.parametrize("asserts", ["(>= (abs X_0) 1)", "(<= (abs Y_0) 1)", "(<= (abs (+ X_0 X_1)) 1)"])
def test_any_other_magnitude_is_refused(tmp_path, asserts):
    (graph := Graph((1, 2))).MatMul("x", [[1.0], [1.0]])
    (tmp_path / "p").write_text(f"{declared(2)}(assert (<= -2 X_0 2))(assert (<= -2 X_1 2))(assert {asserts})")
    with pytest.raises(rsb.InputError, match="outside a ball"):
        rsb.verify(graph.model(), tmp_path / "p")
