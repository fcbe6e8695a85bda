"""No move loses a known counterexample: it stays in every interval and box, and meets every cut."""

from collections import Counter

import numpy as np
import pytest

from curved import CURVED, curved_model, values_by_id
from onnx_graphs import Graph
from rsb.compiled import blocks
from rsb.formats import Goal, Property, Region, cases_of
from rsb.formats.onnx import read_network
from rsb.search import Attack, Cut, Optimise, Propagate, Rebound, Rules, Split, Tighten, cheap_rounds, roots_of
from rsb.strategies import strategy_named
from rsb.strategies.features import FeatureSettings, features_of, graph_of
from rsb.strategies.heuristics import HEURISTICS
from tiny import Tiny


def convolutional(seed):
    graph = Graph((1, 1, 5, 5), seed=seed)
    value = graph.Relu(graph.Conv("x", (2, 1, 2, 2), (2,)))
    if seed % 2:
        value = graph.MaxPool(value, kernel_shape=[2, 2], strides=[2, 2])
    else:
        value = graph.Relu(graph.Conv(value, (2, 2, 2, 2), (2,), strides=[2, 2]))
    graph.Gemm(graph.Relu(graph.Gemm(graph.Flatten(value), (8, 6), (6,))), (6, 3), (3,))
    return read_network(graph.model())


def mixed(seed):
    graph = Graph((1, 4), seed=seed)
    first = graph.Tanh(graph.Gemm("x", (4, 8), (8,)))
    second = graph.Add(graph.Relu(graph.Gemm(first, (8, 8), (8,))), first)
    graph.Gemm(graph.Relu(graph.Gemm(second, (8, 8), (8,))), (8, 3), (3,))
    return read_network(graph.model())


# A network for each seed, the radius of its box, and what is split first.
KINDS = {
    "relu": (lambda seed: Tiny.random(seed, (6, 20, 12, 3), skip=seed % 2).network(), 1, "neurons"),
    "narrow": (lambda seed: Tiny.random(seed, (2, 10, 8, 3), skip=seed % 2).network(), 1, "neurons"),
    "sigmoid": (lambda seed: Tiny.random(seed, (4, 10, 6, 3), "Sigmoid", seed % 2).network(), 3, "neurons"),
    "convolution": (convolutional, 0.4, "neurons"),
    "mixed": (mixed, 0.7, "neurons"),
    "parts": (lambda seed: Tiny.random(seed, (3, 14, 10, 3), skip=seed % 2).network(), 1, "inputs"),
    **{
        f"{kind} by {splitting}": (lambda seed, kind=kind: read_network(curved_model(kind, seed)), 0.6, splitting)
        for kind in CURVED
        for splitting in ("neurons", "inputs")
    },
}


def instance(network, radius, splitting, random, rows=1, goals=1, constraints=0, device=None):
    """A root, and for each goal a point that only just meets it, near where that is hardest."""
    size = network.input_size
    centre, normals = random.uniform(-0.3, 0.3, size), random.standard_normal((constraints, size))
    lower, upper, offsets = centre - radius, centre + radius, normals @ centre + 0.1 * radius
    known = {}
    for _ in range(goals):
        weights, point = random.standard_normal((rows, network.output_size)), centre
        for step in radius * 0.8 ** np.arange(12):
            points = np.vstack([point, (point + step * random.standard_normal((40, size))).clip(lower, upper)])
            points = points[(points @ normals.T <= offsets).all(axis=1)]
            point = points[(network.evaluate(points) @ weights.T).max(axis=1).argmin()]
        outputs = network.evaluate(point[None])[0]
        goal = Goal(
            np.vstack([weights, np.zeros((constraints, network.output_size))]),
            np.append(weights @ outputs, offsets) + 1e-11,
            np.zeros(rows + constraints, bool),
            np.vstack([np.zeros((rows, size)), normals]) if constraints else None,
        )
        known[goal] = point
    prop = Property(size, network.output_size, (Region(lower, upper, tuple(known)),), np.zeros(size, bool))
    (case,) = cases_of(network, prop)
    (root,) = roots_of(case, cheap_rounds, rules=Rules(splitting, device=device, attacks=False))
    for one in root, *root.others:
        one.problem.rules = one.problem.rules._replace(splitting="auto")
    return root, {own: known[goal] for own, goal in zip(case.region.goals, known, strict=True)}


def holds(subproblem, goal, x):
    if subproblem.closed:
        return False
    return any(goal in one.problem.goals and _is_inside(one, goal, x) for one in (subproblem, *subproblem.others))


def _is_inside(subproblem, goal, x):
    problem, relaxation = subproblem.problem, subproblem.problem.relaxation
    (lower, upper), is_real = problem.input_box(subproblem), relaxation.origin >= 0
    (before,), (after,) = values_by_id(relaxation, x[None])
    (least, most), z = problem.intervals(subproblem)[:, is_real], before[relaxation.origin[is_real]]
    if not (((lower <= x) & (x <= upper)).all() and ((least <= z) & (z <= most)).all()):
        return False
    if problem.splits == "inputs":
        return not problem.box(subproblem).bounds[problem.goals.index(goal)] > 0
    folded, free, neurons = subproblem.folded, relaxation.free_inputs, len(is_real)
    point, sizes = np.zeros(folded.inputs + folded.neurons), problem.frame_of(subproblem.node).sizes
    point[: len(free)] = (x - relaxation.centre)[free] / relaxation.radius[free]
    point[folded.inputs :][:neurons][is_real] = after[relaxation.origin[is_real]]
    cuts = (blocks.densify(folded.exact_rows, len(point)) @ point + folded.exact_bias)[neurons:][: len(sizes)]
    return bool(((-sizes <= cuts) & (cuts <= 0)).all())


def any_move(subproblem, random):
    neurons, inputs = subproblem.neurons, subproblem.inputs
    ids, kind = np.append(neurons.id, inputs.id), random.integers(11)
    if kind < 3:
        return Tighten(random.choice(ids, random.integers(40)) if kind else None, int(random.choice([0, 3, 20])))
    if kind < 5:
        return Cut(int(random.choice([2, 100])), 10)
    if kind == 5:
        return Propagate()
    if kind == 6:
        return Optimise(int(random.choice([5, 1000])))
    if kind == 7:
        return Attack() if subproblem.depth else Rebound(2, candidates=ids[::2] if len(ids) % 2 else None)
    own = random.integers(len(ids))
    lower, upper = (
        float(np.append(*ends)[own]) for ends in ((neurons.lower, inputs.lower), (neurons.upper, inputs.upper))
    )
    return Split(int(ids[own]), None if kind == 8 else lower + random.uniform(0.02, 0.98) * (upper - lower))


def walk(subproblem, known, random, moves, spoil=lambda subproblem: subproblem):
    """Follow one counterexample, and yield each move with the subproblems before and after it."""
    for _ in range(moves):
        if not subproblem.needs_a_move:
            return
        move = any_move(subproblem, random)
        children = spoil(subproblem).probe(move).children
        for goal, values in known.items():
            assert any(holds(child, goal, values) for child in children), move
        goal = list(known)[random.integers(len(known))]
        child = next(child for child in children if holds(child, goal, known[goal]))
        known = {goal: values for goal, values in known.items() if holds(child, goal, values)}
        yield move, subproblem, child
        subproblem = child


def extent(subproblem):
    return np.diff(subproblem.problem.intervals(subproblem).astype(float), axis=0).sum()


def box_extent(subproblem):
    return np.diff(subproblem.problem.input_box(subproblem), axis=0).sum()


@pytest.mark.parametrize("kind", KINDS)
def test_along_random_paths(kind):
    make, radius, splitting = KINDS[kind]
    gains = Counter()
    for seed in range(5 if " by " in kind else 10):
        random = np.random.default_rng(seed)
        shape = {"rows": 1 + (seed % 3 == 2), "goals": 1 + 2 * (seed % 4 == 1), "constraints": 2 * (seed % 5 > 2)}
        for move, parent, child in walk(*instance(make(seed), radius, splitting, random, **shape), random, 25):
            if parent.problem.relaxation is child.problem.relaxation and not parent.others:
                gains[type(move), "intervals"] += extent(child) < 0.999 * extent(parent)
                gains[type(move), "box"] += box_extent(child) < 0.999 * box_extent(parent)
                gains[type(move), "bound"] += child.gap < 0.99 * parent.gap
    wanted = [(Tighten, "intervals"), (Tighten, "bound"), (Propagate, "intervals")]
    if " by " not in kind:
        wanted += [(Cut, "bound")] * (kind != "sigmoid") + [(Tighten, "box")] * (kind not in ("relu", "convolution"))
    assert not [key for key in wanted if not gains[key]]


@pytest.mark.parametrize("kind", ["narrow", "mixed", "curves by neurons", "products by neurons", "stairs by neurons"])
def test_along_random_paths_on_a_device(kind, device):
    (make, radius, splitting), narrowed = KINDS[kind], 0
    for seed in range(2):
        random = np.random.default_rng(seed)
        root, known = instance(make(seed), radius, splitting, random, 1 + seed, constraints=2 * seed, device=device)
        for move, parent, child in walk(root, known, random, 12):
            narrowed += type(move) is Tighten and extent(child) < extent(parent)
    assert narrowed


def test_with_the_first_layer_kept():
    for seed in range(2):
        random = np.random.default_rng(seed)
        network = Tiny.random(seed, (400, 16, 32, 32, 32, 32, 3)).network()
        root, known = instance(network, 0.01, "neurons", random, goals=1 + seed)
        (root,) = root.probe(Rebound(2)).children
        relaxation = root.problem.relaxation
        assert np.isin(400 + np.flatnonzero(relaxation.intervals[0][:, 0] > 0), relaxation.origin).any()
        assert len(list(walk(root, known, random, 20))) > 10


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", ["relu", "mixed", "curves by neurons", "products by neurons", "stairs by neurons"])
def test_a_corrupt_state_never_narrows_wrongly(kind):
    def spoil(subproblem):
        """Everything but the intervals only guides the search."""
        node = subproblem.problem.copy_of(subproblem)
        state, first = node.state, 2 * subproblem.folded.neurons
        places = random.integers(first, len(state), random.choice([1, 10, 300]))
        odd = [np.nan, np.inf, -np.inf, 3e38, -3e38] if random.integers(2) else [0, 1e-40, 0.5, -1, 3, -1e4, 1e4]
        state[places] = random.choice(odd, len(places))
        node.bound = -float(random.choice([0, 1e-30, 1, 1e30]))
        return subproblem.problem.subproblem(node, subproblem.last, subproblem.others)

    make, radius, splitting = KINDS[kind]
    for seed in range(10):
        random = np.random.default_rng(seed)
        root, known = instance(make(seed), radius, splitting, random, 1 + seed % 2, constraints=seed % 3)
        for _ in range(3):
            list(walk(root, known, random, 6, spoil))


@pytest.mark.parametrize("constraints", [0, 2])
def test_rules_and_features_read_a_subproblem_that_has_cuts(constraints):
    random = np.random.default_rng(0)
    subproblem, _ = instance(KINDS["relu"][0](0), 1, "neurons", random, constraints=constraints)
    nodes = graph_of(subproblem).nodes.shape
    for move in Cut(), Tighten(subproblem.inputs.id), Cut():
        (subproblem,) = subproblem.probe(move).children
    assert (subproblem.folded.cut_owner >= 0).any()
    ids = set(subproblem.neurons.id)
    for name in *HEURISTICS, "rsb":
        assert strategy_named(name)(subproblem).candidate in ids, name
    for family in "lookahead", "linear":
        features = features_of(subproblem, FeatureSettings(family=family))
        assert set(features["id"]) <= ids
        assert all(np.isfinite(values).all() for values in features.values()), family
    graph = graph_of(subproblem)
    assert graph.nodes.shape == nodes
    assert np.isfinite(graph.nodes).all()
