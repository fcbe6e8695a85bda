"""At single points, where the intervals are only as wide as the allowances, every run must lie inside them."""

from contextlib import suppress

import numpy as np
import pytest

import rsb
from onnx_graphs import Graph, ints
from rounding.networks import FAILURES, LEVELS, draw, session
from rounding.trials import flat
from rsb.bounds import Effort, Relaxation
from rsb.formats import Region
from rsb.formats.onnx import read_network
from rsb.search import InputProblem, Rules
from tiny import case_of

HALF, DOUBLE = np.float16, np.float64


def strays(model, points):
    """The points at which a run leaves the intervals or passes the allowance, and how many were not lost to NaN."""
    network, found = read_network(model), []
    network = network.write_head(network) if network.write_head else network
    lower, upper, allowance = network.rounding.on(points, points).of(network.output.slots)
    for level in LEVELS[0], LEVELS[-1]:
        with suppress(*FAILURES):
            runtime = session(model, level)
            for at, point in enumerate(points):
                parts = zip(network.inputs, np.split(point, len(network.inputs)), strict=True)
                feeds = {port.name: part.astype(port.dtype).reshape(port.shape) for port, part in parts}
                outputs = np.array(flat(runtime.run(None, feeds)), float)
                is_inside = (lower[:, at] <= outputs) & (outputs <= upper[:, at])
                if not network.layers:
                    is_inside &= np.abs(outputs - network.evaluate(point[None])[0]) <= allowance[:, at]
                found += [point] * (not (is_inside | np.isnan(allowance[:, at])).all())
    return found, np.isfinite(allowance).all(axis=0).sum()


def test_drawn_networks_keep_to_their_intervals_at_whole_huge_and_tiny_points():
    checked = 0
    for seed in range(1000, 1040):
        drawn, random = draw(seed), np.random.default_rng(seed)
        if (dtype := drawn.values[0].dtype).kind == "f":
            reach, normal = 4 if dtype == HALF else 36, random.normal(size=(4, 8))
            scales = 10 ** random.uniform(-reach - 6, reach - 1, (4, 1))
            points = np.vstack([np.rint(5 * normal), scales * normal, 1000 + normal, 40 * normal])
            with suppress(rsb.InputError):
                found, finite = strays(drawn.model, points.astype(dtype).astype(float))
                assert found == [], (seed, drawn.steps)
                checked += finite
    assert checked > 300


def convolved(g, weights):
    return g.Conv("x", np.array(weights, g.dtype))


def batch_norm(g, tensor, channels, variance, **attributes):
    scale, zeros = np.linspace(0.5, 2, channels).tolist(), [0.0] * channels
    return g.BatchNormalization(tensor, scale, zeros, zeros, [variance] * channels, **attributes)


FUSED = {
    "a batch norm behind a sum that is exact": (
        lambda g: batch_norm(g, g.Conv(g.Sign("x"), np.ones((16, 64, 3, 3), "f")), 16, 1.0), "f", [1, 64, 3, 3], 0.7,
    ),
    "a factor behind one": (lambda g: g.Mul(convolved(g, np.ones((1, 64, 3, 3))), [0.1]), "f", [1, 64, 3, 3], 1),
    "a subnormal variance": (
        lambda g: batch_norm(g, convolved(g, np.ones((2, 1, 1, 1))), 2, 0.0, epsilon=1e-6), HALF, [1, 1, 1, 1], 1,
    ),
    "weights that a factor makes subnormal": (
        lambda g: g.Mul(convolved(g, [[[[0.0101]]], [[[1]]]]), [[[2.0**-12]]] * 2), HALF, [1, 1, 1, 1], 1000,
    ),
    "a wide and a rounded reader": (
        lambda g: [g.Sub(h := g.Relu(g.Mul("x", 0.1)), t := g.Transpose(h)), t], HALF, [1, 1], 3072,
    ),
    "a factor in front of a product that underflows": (
        lambda g: g.MatMul(g.Mul("x", 1e25), [[1e-25], [1e-25]]), "f", [1, 2], 1e-25,
    ),
    "a bias of an instance norm": (lambda g: g.InstanceNormalization("x", [1.0], [4200.0]), "f", [1, 1, 4], None),
    "a factor that float32 takes for 1": (lambda g: g.Neg(g.Mul(g.Neg("x"), 1 + 2e-8)), DOUBLE, [1, 2], 1.1),
    "values that cancel on import": (
        lambda g: g.OneHot(g.ArgMax("x", axis=1), ints(2), [-1e30, 1.0]), "f", [1, 2], None,
    ),
    "a subnormal result": (lambda g: g.Exp("x"), "f", [1, 1], -102),
}  # fmt: skip


@pytest.mark.parametrize("name", FUSED)
def test_what_onnxruntime_fuses_or_keeps_wide_lies_inside(name):
    make, dtype, shape, value = FUSED[name]
    g, size = Graph(shape, 17, dtype), np.prod(shape)
    points = np.random.default_rng(0).normal(size=(200, size)) if value is None else np.full((1, size), value)
    assert strays(g.model(make(g)), points.astype(dtype).astype(float)) == ([], len(points))


def test_a_sum_may_be_taken_in_any_order():
    g, terms = Graph([1, 3], 17), np.array([1e6, -1e6, 0.1], "f")
    network = read_network(g.model(g.Sum(*g.Split("x", axis=1, outputs=3))))
    lower, upper, _ = network.rounding.on(terms.astype(float), terms.astype(float)).of(network.output.slots)
    assert lower <= terms[0] + terms[1] + terms[2] < terms[0] + terms[2] + terms[1] <= upper


def test_a_product_that_overflows_in_another_order_is_lost():
    g, factors = Graph([1, 4], 17), np.array([1e20, 1e-20, 1e20, 1e-20])
    network = read_network(g.model(g.ReduceProd("x", axes=[1])))
    assert np.isnan(network.rounding.on(factors, factors).of(network.output.slots).allowance)


def test_a_part_of_the_box_gets_smaller_allowances_that_still_cover_its_points():
    g = Graph([1, 2], 17)
    g.Gemm(g.Relu(g.Gemm(g.Relu(g.Gemm("x", (2, 12), (12,))), (12, 12), (12,))), (12, 1), (1,))
    network, ends, point = read_network(g.model()), np.full(2, 100.0), np.array([0.3, -0.2])
    root, own = (Relaxation(network, Region(*box, ()), Effort(0)) for box in ((-ends, ends), (point, point)))
    case = case_of(network, [1], 1e4, -ends, ends)  # its goal is met everywhere, so no part closes
    part = InputProblem(case, root, case.region.goals, Rules()).root()
    while part.needs_a_move and part.depth < 24:
        above, below = part.probe(rsb.Split(i := part.depth % 2)).children
        part = above if above.problem.input_box(above)[0][i] <= point[i] else below
    left = part.node.frame.objective.error[-1]
    assert own.run.own[-1] <= left < root.run.own[-1] / 20
