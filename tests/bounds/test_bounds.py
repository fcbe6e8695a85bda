"""Sampled points lie within every bound that the verifier relies on."""

import numpy as np
import pytest

from curved import CURVED, curved_model, values_by_id
from onnx_graphs import Graph
from rsb.bounds import BatchedBounds, Effort, Relaxation
from rsb.bounds.kernel.confirm import certify
from rsb.compiled import METER
from rsb.formats.onnx.reader import read_network
from rsb.search import InputProblem, Rules
from rsb.strategies.heuristics.rules import Random
from tiny import Tiny, case_of, dual_root


def convolutional():
    graph = Graph((1, 1, 4, 4))
    first = graph.Relu(graph.Conv("x", (2, 1, 3, 3), (2,), pads=[1] * 4))
    joined = graph.Add(first, graph.Conv(first, (2, 2, 1, 1)))
    graph.Gemm(graph.Flatten(graph.MaxPool(joined, kernel_shape=[2, 2], strides=[2, 2])), (8, 2))
    return read_network(graph.model())


NETWORKS = {
    "relu": lambda: Tiny.random(0, (3, 20, 20, 20, 2)).network(),
    "skip": lambda: Tiny.random(1, (4, 10, 10, 2), skip=True).network(),
    "sigmoid": lambda: Tiny.random(2, (3, 10, 10, 2), "Sigmoid").network(),
    "tanh": lambda: Tiny.random(3, (3, 8, 8, 2), "Tanh").network(),
    "convolution": convolutional,
    **{kind: lambda kind=kind: read_network(curved_model(kind)) for kind in CURVED},
}


class Samples:
    """Points of the box [-1, 1], with a goal that half of them meet."""

    def __init__(self, network):
        self.inputs = np.random.default_rng(0).uniform(-1.3, 1.3, (4000, network.input_size)).clip(-1, 1)
        first = network.evaluate(self.inputs)[:, 0]
        self.margins, self.case = first - np.median(first), case_of(network, [1, 0], np.median(first))
        self.network = network = self.case.network  # without what the goal does not read
        self.relaxation = Relaxation(network, self.case.region, Effort(5))
        self.z = values_by_id(self.relaxation, self.inputs)[0].T

    def within(self, lower, upper):
        origin = self.relaxation.origin
        z = self.z[origin].T
        return (((lower <= z) & (z <= upper)) | (origin < 0)).all(axis=1)


@pytest.fixture(scope="module", params=NETWORKS)
def samples(request):
    return Samples(NETWORKS[request.param]())


def tree(root, depth):
    yield root
    if depth and root.needs_a_move:
        for child in root.probe(Random()(root)).children:
            yield from tree(child, depth - 1)


@pytest.mark.parametrize("effort", [Effort(0), Effort(20), Effort(10, 16)])
def test_root_intervals_hold_every_sample(samples, effort):
    lower, upper = np.vstack(Relaxation(samples.network, samples.case.region, effort, threads=2).intervals).T
    variables = samples.network.variables(samples.inputs)
    z = np.vstack([one.weight @ variables[: one.weight.shape[1]] + one.bias[:, None] for one in samples.network.layers])
    assert (lower <= z.min(axis=1)).all()
    assert (z.max(axis=1) <= upper).all()


def test_the_folded_network_is_the_network(samples):
    relaxation, free = samples.relaxation, samples.relaxation.free_inputs
    folded, origin, objective = relaxation.folded, relaxation.origin, relaxation.objective(samples.case.region.goals[0])
    variables = np.zeros((folded.inputs + folded.neurons, len(samples.inputs)))
    variables[: len(free)] = (samples.inputs[:, free] / relaxation.radius[free]).T
    variables[folded.inputs :] = values_by_id(relaxation, samples.inputs)[1].T[origin] * (origin >= 0)[:, None]
    np.testing.assert_allclose(objective.exact_rows[0] @ variables + objective.bias, samples.margins, atol=1e-10)


def test_batched_bounds_hold_every_sample_and_close_in_on_small_boxes(samples):
    points, bounds = samples.inputs[:200], BatchedBounds(samples.network)
    free, shifts = np.tile([0, 2], (len(points), 1)), np.random.default_rng(1).uniform(-1, 1, (20, *points.shape))
    for radius in 0.3, 1e-4:
        forms = bounds.of(points - radius, points + radius, free)
        for shift in shifts:
            values = np.hstack([samples.network.evaluate(points + radius * shift), points + radius * shift]).T
            linear = forms.terms[:, 0] + (forms.terms[:, 1:] * shift[:, [0, 2]].T).sum(axis=1)
            assert ((abs(values - linear) <= forms.rest + 1e-15) | np.isinf(forms.rest)).all()
    assert np.median(forms.reach) < 0.1


def test_more_effort_tightens_a_deep_network():
    case = case_of(NETWORKS["relu"](), [1, 0], 0)
    efforts = Effort(0), Effort(20), Effort(10, 16)
    widths = [np.diff(Relaxation(case.network, case.region, effort).intervals[-1]).sum() for effort in efforts]
    assert widths[0] > widths[1] > widths[2]


def test_a_subproblem_bounds_its_samples_and_children_cover_their_parent(samples):
    covered = np.zeros(len(samples.margins), bool)
    for subproblem in tree(dual_root(samples.case, samples.relaxation), 6):
        dual = subproblem.problem.dual(subproblem)
        inside = samples.within(dual.lower, dual.upper)
        assert (samples.margins[inside] >= subproblem.bound - 1e-4).all()
        if subproblem.closed or subproblem.depth == 6:
            covered |= inside
    assert covered.all()


def test_any_multipliers_give_a_true_certificate(samples):
    root = dual_root(samples.case, samples.relaxation)
    problem, folded, random = root.problem, root.folded, np.random.default_rng(0)
    scratch, good = np.zeros(folded.inputs + folded.neurons), problem.dual(root).multiplier.astype(float)

    def certified(multipliers, weight=1.0):
        weights = np.array([weight])
        return certify.call(folded, problem.objective, root.state, multipliers, weights, scratch, METER.counts)

    assert certified(good) == pytest.approx(root.bound, abs=1e-3) or certified(good) > root.bound
    for scale in 0.01, 0.1, 10:
        assert certified(good + scale * random.standard_normal(len(good))) <= samples.margins.min()
    assert certified(good, -1.0) == certified(good, np.nan) == certified(good * np.nan) == -np.inf


def test_parts_of_the_box_keep_every_counterexample(samples):
    problem = InputProblem(samples.case, samples.relaxation, samples.case.region.goals, Rules("inputs"))
    kept, free = np.zeros(len(samples.margins), bool), samples.relaxation.free_inputs
    for part in tree(problem.root(), 6):
        box, points = problem.box(part), samples.inputs[:, free]
        inside = ((box.least[: len(free)] - 1e-12 <= points) & (points <= box.most[: len(free)] + 1e-12)).all(axis=1)
        assert samples.within(box.lower, box.upper)[inside].all()
        assert (samples.margins[inside] >= min(part.bound, 0)).all()
        if not part.closed and (part.depth == 6 or not part.needs_a_move):
            kept |= inside
    assert kept[samples.margins <= 0].all()
