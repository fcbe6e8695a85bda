"""A property of many small boxes, which are bounded together."""

import numpy as np
import pytest

from curved import curved_model
from rsb.formats import Goal, Property, Region
from rsb.formats.onnx import read_network
from rsb.search import Verification
from rsb.strategies import default_strategy
from rsb.support import Deadline
from tiny import Tiny

NETWORKS = {
    "relu": lambda: Tiny.random(0, (3, 16, 16, 2)).network(),
    "sigmoid": lambda: Tiny.random(0, (3, 8, 8, 2), "Sigmoid").network(),
    "products": lambda: read_network(curved_model("products")),
}


def boxes(network, margins, radius):
    """Each has two free inputs, and is unsafe a margin outside the range of y₀ + x₁ that a grid finds on it."""
    random, grid, regions = np.random.default_rng(0), np.linspace(-1, 1, 41), []
    for margin in margins:
        centre, free = random.integers(-99, 99, 3) / 128, random.permutation(3)[:2]
        points = np.tile(centre, (len(grid) ** 2, 1))
        points[:, free] += radius * np.stack(np.meshgrid(grid, grid), -1).reshape(-1, 2)
        values = network.evaluate(points)[:, 0] + points[:, 1]
        goals = tuple(
            Goal(
                sign * np.eye(1, 2),
                np.array([(sign * values).min() - margin]),
                np.zeros(1, bool),
                sign * np.eye(1, 3, 1),
            )
            for sign in (1, -1)
        )
        regions.append(Region(points.min(axis=0), points.max(axis=0), goals))
    return Property(3, 2, tuple(regions), np.zeros(3, bool))


def verified(network, prop):
    return Verification(network, prop).run(default_strategy(), Deadline())


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("radius", [0.01, 0.3])
def test_one_box_among_many_decides_the_verdict(name, radius):
    network, margins = NETWORKS[name](), np.full(24, 0.05 * radius)
    assert verified(network, boxes(network, margins, radius)).verdict == "unsat"
    margins[17] = -1e-5
    witness, region = verified(network, prop := boxes(network, margins, radius)).witness, prop.regions[17]
    assert ((region.lower <= witness.inputs) & (witness.inputs <= region.upper)).all()


def test_easy_boxes_cost_far_less_together_than_apart():
    network = NETWORKS["relu"]()
    few, many = (verified(network, boxes(network, np.full(count, 0.01), 0.01)).root_work for count in (10, 200))
    assert many < few / 2
