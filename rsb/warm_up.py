"""Compiling every kernel, or loading it from the disk ahead of its first use."""

from dataclasses import replace
from functools import cache
from importlib import import_module

import numpy as np
from scipy.sparse import csr_array

from .attack import attack
from .bounds import Effort, Relaxation
from .bounds.large import Sweeper
from .formats import Affine, Case, Convolution, Goal, Layer, Network, Port, Region, SharedWeights
from .operators import SERVICE
from .search import Optimise, Rebound, Rules, Search, Strategy, cheapest_root
from .strategies import FeatureSettings, Fsb, Schedule, default_strategy
from .strategies.features import FIRST_MENU, describe, menu_named, move_of, only_code
from .strategies.policies import ActorShape, Describer, GraphEncoder, GraphSettings, Policy, weight_shapes
from .support import NEVER


@cache
def load_kernels() -> None:
    """Call each kernel once, on a toy problem."""
    case = _toy_case()
    attack(case, case.region.goals, 1)
    dual, part = (cheapest_root(case, case.region, rules=rules) for rules in (Rules("neurons"), Rules("inputs")))
    assert dual and part
    for move in Rebound(2, 1), Optimise(1000):
        dual.probe(move)
    families = FeatureSettings(), FeatureSettings(family="linear"), FeatureSettings(family="inputs")
    policies = [
        Policy(_zeros(weight_shapes(len(one.names), 1)), ActorShape(width=1), Describer(one)) for one in families
    ]
    strategies: list[Strategy] = [Fsb(), Schedule(), default_strategy(), *policies]
    for strategy in strategies:
        Search([dual, part]).run(strategy, iter([True, True, False]).__next__)
    for code in describe(dual, FeatureSettings(family="moves")).neurons.tolist():
        move_of(dual, code, FIRST_MENU)
    only_code(dual, FIRST_MENU)
    describe(dual, FeatureSettings(family="moves"), menu=menu_named("v1"))
    _ = dual.candidates
    graph = GraphSettings(width=1, objective=True)
    GraphEncoder(graph, _zeros(graph.weight_shapes()))(dual, np.zeros(1, int))
    SERVICE.link()
    _load_large()
    import_module("scipy.special")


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
    """A goal with a row on the inputs, which is met nearly everywhere, on a network whose replay confirms nothing."""
    first = Layer(csr_array(np.array([[1.0] * inputs, [1.0] + [-1.0] * (inputs - 1)])), np.zeros(2), "relu")
    second = Layer(csr_array(np.array([[0.0] * inputs + [1.0, 1.0]])), np.zeros(1), "relu")
    output = Affine(csr_array(np.array([[0.0] * (inputs + 2) + [-1.0]])), np.zeros(1))
    x, y = Port("x", (inputs,), np.dtype(np.float32)), Port("y", (1,), np.dtype(np.float32))
    network = Network((x,), (y,), (first, second), output, False, lambda _: np.full(1, np.nan))
    goal = Goal(np.eye(2, 1), np.ones(2), np.zeros(2, bool), np.array([[0.0, 0.0], [1.0, 1.0]]))
    return Case(network, Region(-np.ones(inputs), np.ones(inputs), (goal,)), np.zeros(inputs, bool))
