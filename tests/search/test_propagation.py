"""`Propagate` loses no counterexample, and the schedule decides Boolean formulas with it."""

import itertools

import numpy as np
import pytest

from rsb.compiled import workspace
from rsb.formats.onnx import read_network
from rsb.instances.families.formulas import network_for, random_formula
from rsb.operators import operator_named
from rsb.search import Cut, Propagate, Split
from rsb.strategies.heuristics import Schedule
from rsb.strategies.heuristics.special import is_forcing
from tiny import Tiny, box_property, case_of, dual_root, run


def values_at(network, inputs):
    """The inputs and each neuron's z, by id; and the outputs."""
    values = before = inputs
    for layer in network.layers:
        z = layer.weight @ values + layer.bias
        values, before = np.append(values, operator_named(layer.activation).exact(z)), np.append(before, z)
    return before, network.output.weight @ values + network.output.bias


def holds(subproblem, values):
    problem = subproblem.problem
    (lower, upper), origin = problem.input_box(subproblem), problem.relaxation.origin
    (least, most), z, x = (
        problem.intervals(subproblem)[:, origin >= 0],
        values[origin[origin >= 0]],
        values[: len(lower)],
    )
    return not subproblem.closed and ((lower <= x) & (x <= upper)).all() and ((least <= z) & (z <= most)).all()


@pytest.mark.parametrize("activation", ["Relu", "Sigmoid"])
def test_a_counterexample_stays_inside_every_interval(activation):
    narrowed = 0
    for seed in range(18):
        random = np.random.default_rng(seed)
        network = Tiny.random(seed, (3, 20, 6, 2), activation, skip=seed % 2).network()
        rows = random.standard_normal((1 + seed % 3, 2))
        points = random.uniform(-1.5, 1.5, (20, 3)).clip(-1, 1)  # many on faces, where intervals are tight
        values, outputs = min((values_at(network, point) for point in points), key=lambda one: rows[0] @ one[1])
        subproblem = dual_root(case_of(network, rows, rows @ outputs + 1e-12))
        for depth in range(12):
            if depth == 4 and subproblem.needs_a_move:
                (subproblem,) = subproblem.probe(Cut()).children
            if not subproblem.needs_a_move:
                break
            (child,) = subproblem.probe(Propagate()).children
            assert holds(child, values), (seed, depth)
            narrowed += (child.problem.intervals(child) != subproblem.problem.intervals(subproblem)).any()
            if not child.needs_a_move:
                break
            ids = child.inputs.id if depth % 3 == 2 and len(child.inputs.id) else child.neurons.id
            children = child.probe(Split(int(random.choice(ids)))).children
            subproblem = next(one for one in children if holds(one, values))
    assert narrowed > 60


@pytest.mark.parametrize("activation", ["Relu", "Sigmoid"])
def test_the_goal_reaches_the_input_through_an_activation(activation):
    tiny = Tiny.of(([[4]], [0]), ([[1]], [0]))
    tiny.activation = activation
    network = tiny.network()
    root = dual_root(case_of(network, [1], values_at(network, np.array([0.25]))[1]))
    (child,) = root.probe(Propagate()).children
    assert 0.25 <= child.problem.input_box(child)[1][0] < 0.26


def test_an_ordinary_goal_is_left_to_the_schedule():
    root = dual_root(case_of(Tiny.random(0, (3, 20, 20, 2)).network(), np.eye(2), 1))
    assert not is_forcing(root.node, workspace())
    assert Schedule(without="attack+rebound")(root) != Propagate()


def test_formulas_agree_with_brute_force(no_attacks):
    verdicts, assignments = [], np.array(list(itertools.product((-1, 1), repeat=12)))
    for seed in range(16):
        clauses = random_formula(np.random.default_rng(seed), 12, {2: 0.2, 3: 0.6, 5: 0.2}, 4.2)
        is_satisfiable = (assignments @ clauses.T > -abs(clauses).sum(1)).all(1).any()
        network = read_network(network_for(clauses))
        result = run(network, box_property(network, [[-1, 0], [0, 1]], [-1, 0], 0, 1), Schedule(), 100)
        assert result.verdict == ("sat" if is_satisfiable else "unsat"), seed
        assert not result.witness or set(result.witness.inputs) <= {0, 1}
        verdicts.append(result.verdict)
    assert min(verdicts.count("sat"), verdicts.count("unsat")) >= 3
