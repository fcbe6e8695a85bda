"""Compiling every kernel, or loading it from the disk, so that no clock has to run while that happens."""

import sys
from dataclasses import replace
from functools import cache
from importlib import import_module

import numpy as np
from scipy.sparse import csr_array

from rsb.bounds.kernel import bound_again, certify
from rsb.bounds.large import Sweeper
from rsb.bounds.propagation import held_neurons, most_pressed
from rsb.strategies.features import FeatureSettings, describe
from rsb.strategies.heuristics import Fsb, Schedule, Upb
from rsb.strategies.policies import ActorShape, Describer, GraphEncoder, GraphSettings, Policy, weight_shapes

from .attack import Gait, Landscape
from .bounds import Effort, Relaxation
from .compiled import METER, WIDTH, all_cached
from .formats import Affine, Case, Convolution, Goal, Layer, Network, Port, Region, SharedWeights
from .operators import SERVICE
from .search import (
    BEFORE_STRETCHES,
    FEW_INPUTS,
    Budget,
    Cut,
    InputProblem,
    Optimise,
    Propagate,
    RootBounds,
    Rules,
    Subproblem,
    Tighten,
    search_from,
    under_rules,
)
from .support import NEVER

_RULES = Rules("auto", 1)


def compile_if_needed() -> None:
    if not all_cached():
        print("Compiling the kernel for this processor. This takes about two minutes, once only.", file=sys.stderr)
        load_kernels()


def load_kernels() -> None:
    """Call each kernel once, on a toy problem."""
    load_some_kernels(moves=True, policies=True)
    _load_stretches()
    SERVICE.link()
    _load_large()
    import_module("scipy.special")


def load_some_kernels(moves: bool, policies: bool) -> None:
    """A short run should not wait for kernels that it cannot reach."""
    _bounded_root()
    if moves:
        _load_moves()
    if policies:
        _load_policies()


@cache
def _bounded_root() -> Subproblem:
    case = _toy_case()
    landscape = Landscape(case, case.region.goals, NEVER)
    landscape.losses(points := np.zeros((1, 2, WIDTH), np.float32))
    landscape.scatter(points[0], Gait(1, 0, 0), 0, np.zeros((2, WIDTH), np.float32), 1)
    landscape.descend(points[0], np.zeros(WIDTH, int), Gait(1, 0, 0), 1, 1)
    bounds = RootBounds(case, NEVER, 1)
    bounds.tighten(Effort(1, 2))
    bounds.depth()
    InputProblem(case, bounds.relaxation, case.region.goals).root()
    root = bounds.open[0]
    problem = root.problem
    for rule in Fsb(), Upb():
        root.probe(rule(root))
    problem.look_for_witness(root, 0)
    spare = np.zeros(problem.state_size)
    certify.call(problem.folded, problem.objective, root.state, spare, spare, spare.copy(), METER.counts)
    return root


@cache
def _load_moves() -> None:
    root = _bounded_root()
    problem, opened = root.problem, under_rules([root], _RULES)
    for move in Optimise(1), Tighten(), Cut(), Propagate():
        opened.probe(move)
    held_neurons(problem.folded, problem.objective, root.state)
    most_pressed(problem.folded, root.state, problem.candidates(root), 0.5)
    bound_again(problem.folded, problem.objective, problem.scratch, root.state.copy(), np.ones(1, np.float32))
    features, box = (
        FeatureSettings(family="moves"),
        InputProblem(problem.case, problem.relaxation, problem.goals, _RULES),
    )
    policy = Policy(_zeros(weight_shapes(len(features.names), 1)), ActorShape(width=1), Describer(features))
    for subproblem in opened, box.root():
        policy.logits(policy.describer(subproblem))


@cache
def _load_policies() -> None:
    root, graph = _bounded_root(), GraphSettings(width=1, objective=True)
    Policy(_zeros(weight_shapes(len(FeatureSettings().names), 1)), ActorShape(width=1))(root)
    GraphEncoder(graph, _zeros(graph.weight_shapes()))(root, np.zeros(1, int))
    describe(root, FeatureSettings(family="linear"))


@cache
def _load_stretches() -> None:
    """A verification loads them by itself, once its search has grown long."""
    root = RootBounds(_toy_case(inputs=FEW_INPUTS + 1), NEVER, 1).open[0]
    (past_opening,) = under_rules([root], _RULES).probe(Optimise(1)).children
    for first, strategy in (root, Upb()), (past_opening, Schedule(without="optimise+tighten+cut")):
        search_from([first], strategy, Budget(subproblems=BEFORE_STRETCHES, max_subproblems=BEFORE_STRETCHES + 2))


def _load_large() -> None:
    case = _toy_case()
    weight = SharedWeights(np.array([[0, 1]], np.int32), np.ones((2, 2)), 2, (2,), 1)
    network = replace(case.network, layers=(Convolution(weight, np.zeros(2)), *case.network.layers[1:]))
    relaxation = Relaxation(network, case.region, Effort(0))
    folded, ends = relaxation.folded, np.array([[-np.inf, np.inf]])
    for iterations in range(2):
        rows = folded.exact_rows, folded.exact_bias, folded.error
        Sweeper().narrow(folded, relaxation.prepared, *rows, ends, np.zeros(1, int), NEVER, iterations)


def _zeros(shapes: dict[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


def _toy_case(inputs: int = 2) -> Case:
    """A goal that is met everywhere, on a network whose replay confirms nothing."""
    first = Layer(csr_array(np.array([[1.0] * inputs, [1.0] + [-1.0] * (inputs - 1)])), np.zeros(2), "relu")
    second = Layer(csr_array(np.array([[0.0] * inputs + [1.0, 1.0]])), np.zeros(1), "relu")
    output = Affine(csr_array(np.array([[0.0] * (inputs + 2) + [-1.0]])), np.zeros(1))
    x, y = Port("x", (inputs,), np.dtype(np.float32)), Port("y", (1,), np.dtype(np.float32))
    network = Network((x,), (y,), (first, second), output, False, lambda _: np.full(1, np.nan))
    goal = Goal(np.ones((1, 1)), np.ones(1), np.zeros(1, bool))
    return Case(network, Region(-np.ones(inputs), np.ones(inputs), (goal,)), np.zeros(inputs, bool))
