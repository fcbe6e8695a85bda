"""Tiny networks, and their true minima by a method that shares nothing with the verifier."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import onnx
from scipy.optimize import linprog

from onnx_graphs import Graph
from rsb.bounds import Effort, Relaxation
from rsb.formats.cases import cases_of
from rsb.formats.onnx.reader import read_network
from rsb.formats.property import Goal, Property, Region
from rsb.instances import Instance
from rsb.search import Rules, Verification
from rsb.search.neuron_problem import roots_of_goals
from rsb.support.deadline import NEVER, Deadline


def exact(network):
    """For a margin that is smaller than the rounding of a run."""
    return replace(network, rounding=None)


@dataclass
class Tiny:
    """Each layer reads the one before it; with `skip`, the outputs read the inputs too."""

    layers: list
    activation: str = "Relu"
    skip: np.ndarray | None = None

    @classmethod
    def random(cls, seed, sizes=(3, 4, 4, 2), activation="Relu", skip=False):
        random = np.random.default_rng(seed)

        def draw(*shape):
            return random.standard_normal(shape).astype(np.float32)

        layers = [(draw(b, a) * np.float32(1.5 / a**0.5), draw(b) / 4) for a, b in itertools.pairwise(sizes)]
        return cls(layers, activation, draw(sizes[-1], sizes[0]) / 4 if skip else None)

    @classmethod
    def of(cls, *layers):
        return cls([(np.array(weight, np.float32), np.array(bias, np.float32)) for weight, bias in layers])

    @property
    def inputs(self):
        return self.layers[0][0].shape[1]

    def model(self):
        graph, value = Graph((1, self.inputs)), "x"
        for index, (weight, bias) in enumerate(self.layers):
            value = graph.Gemm(getattr(graph, self.activation)(value) if index else value, weight, bias, transB=1)
        if self.skip is not None:
            graph.Add(value, graph.MatMul("x", self.skip.T.copy()))
        return graph.model()

    def save(self, path):
        onnx.save(self.model(), path)
        return path

    def network(self, arithmetic="rounded"):
        return read_network(self.model(), arithmetic=arithmetic)

    def least(self, rows, lower=-1.0, upper=1.0):
        """The minimum over the box of the largest of `rows @ outputs`, by one LP for each activation pattern."""
        rows, least = np.atleast_2d(rows), np.inf
        box = [*zip(np.resize(lower, self.inputs), np.resize(upper, self.inputs), strict=True), (None, None)]

        def solve(signs, values):
            matrix = np.vstack([signs, values])
            t_column = np.append(np.zeros(len(signs)), -np.ones(len(values)))
            cost = np.append(np.zeros(self.inputs), 1)
            return linprog(cost, np.column_stack([matrix[:, :-1], t_column]), -matrix[:, -1], bounds=box)

        def is_possible(signs):
            return (points @ signs.T <= 0).all(axis=1).any() or solve(signs, np.zeros((1, self.inputs + 1))).success

        start, points = np.eye(self.inputs, self.inputs + 1), np.ones((500, self.inputs + 1))
        points[:, :-1] = np.random.default_rng(0).uniform(*zip(*box[:-1], strict=True), (500, self.inputs))
        pieces = [(start, np.zeros((0, self.inputs + 1)))]
        for index, (weight, bias) in enumerate(self.layers):
            shift = np.column_stack([np.zeros((len(bias), self.inputs)), bias])
            pieces = [(weight @ values + shift, signs) for values, signs in pieces]
            for neuron in range(len(bias) if index < len(self.layers) - 1 else 0):
                is_other = (np.arange(len(bias)) != neuron)[:, None]
                halves = [
                    (values if active else values * is_other, np.vstack([signs, values[neuron] * (1 - 2 * active)]))
                    for values, signs in pieces
                    for active in (0, 1)
                ]
                pieces = [half for half in halves if is_possible(half[1])]
        for values, signs in pieces:
            least = min(least, solve(signs, rows @ (values if self.skip is None else values + self.skip @ start)).fun)
        return least


def box_property(network, rows, limits, lower=-1.0, upper=1.0, strict=False, integer=False):
    """Unsafe where `rows @ outputs <= limits`."""
    rows, size = np.atleast_2d(np.array(rows, float)), network.input_size
    goal = Goal(rows, np.resize(np.array(limits, float), len(rows)), np.resize(strict, len(rows)))
    region = Region(np.resize(np.array(lower, float), size), np.resize(np.array(upper, float), size), (goal,))
    return Property(size, network.output_size, (region,), np.resize(integer, size))


def case_of(network, *arguments, **keywords):
    return cases_of(network, box_property(network, *arguments, **keywords))[0]


def dual_root(case, relaxation=None, **rules):
    """Of its first goal, open or not. By default the intervals are CROWN's."""
    relaxation = relaxation or Relaxation(case.network, case.region, Effort(0))
    return roots_of_goals(case, relaxation, case.region.goals[:1], Rules(**rules), NEVER)[0]


def rough_children(subproblem, split):
    """Bounded with their parent's multipliers."""
    request = subproblem.problem.request_for(subproblem, split)
    request.iterations = 0
    assert subproblem.problem.make(subproblem, request, NEVER)
    return subproblem.problem.children_of(subproblem, split, request)


def run(network, prop, rule, max_subproblems=5000, **options):
    """Verify, and check a witness against the property."""
    result = Verification(network, prop, **options).run(rule, Deadline(), max_subproblems)
    if result.witness:
        inputs, region = result.witness.inputs, prop.regions[0]
        assert (inputs == inputs.astype(np.float32)).all()
        assert ((region.lower <= inputs) & (inputs <= region.upper)).all()
        assert (inputs[prop.integer] % 1 == 0).all()
        assert any(goal.is_met(inputs, network.replay(inputs)) for goal in region.goals)
    return result


@dataclass
class TinyInstance(Instance):
    """Its first output stays above `limit`, or does not, on the box [-1, 1]."""

    tiny: Tiny
    limit: float
    name: str = "tiny"
    timeout: float = 60.0

    def load(self, deadline=None):
        network = self.tiny.network()
        return network, box_property(network, np.eye(network.output_size)[0], self.limit)


@dataclass
class TinyRobustness(Instance):
    """No output falls more than a little below the least that sampling finds. Each output is a goal."""

    tiny: Tiny
    radius: float
    name: str
    slack: float = 0.25  # of each output's range
    timeout: float = 60.0

    def load(self, deadline=None):
        network, size = self.tiny.network(), self.tiny.inputs
        corners = np.random.default_rng(0).uniform(-3, 3, (4000, size)).clip(-1, 1)
        values = network.evaluate(self.radius * corners)
        limits, rows = values.min(0) - self.slack * np.ptp(values, axis=0), np.eye(network.output_size)
        goals = tuple(Goal(row[None], limit[None], np.zeros(1, bool)) for row, limit in zip(rows, limits, strict=True))
        ends = np.full(size, self.radius)
        return network, Property(size, len(rows), (Region(-ends, ends, goals),), np.zeros(size, bool))


def specification(inputs, outputs, *asserts, lower=-1, upper=1):
    lines = [f"(declare-const X_{i} Real)" for i in range(inputs)]
    lines += [f"(declare-const Y_{i} Real)" for i in range(outputs)]
    lines += [f"(assert (>= X_{i} {lower})) (assert (<= X_{i} {upper}))" for i in range(inputs)]
    return "\n".join(lines + [f"(assert {condition})" for condition in asserts]) + "\n"


ABSOLUTE = Tiny.of(([[1], [-1]], [0, 0]), ([[1, 1]], [0]))  # |x|
