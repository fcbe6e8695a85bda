"""What the families' networks learn. All but the digits are synthetic, so that a seed gives a new task."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.linalg import solve_continuous_are
from scipy.ndimage import gaussian_filter
from torch.nn.functional import affine_grid, avg_pool2d, grid_sample

from ..catalogue import CLASS_COUNT, Pool, load_pool
from ..fitting import Threat

Samples = tuple[np.ndarray, np.ndarray]  # inputs, and labels or target outputs
Sampler = Callable[[np.random.Generator, int], Samples]


@dataclass(frozen=True)
class Task:
    name: str
    shape: tuple[int, ...]
    outputs: int
    threat: Threat  # what robust training defends against, and the range of the inputs
    for_fitting: Sampler
    for_instances: Sampler
    largest_radius: float
    tolerance: float | None = None  # how far a regression's outputs may stray; None for a classifier


def digits(side: int, pool: Pool, radius: float) -> Task:
    """MNIST digits, each turned, scaled and moved at random. Networks are fitted to the training pool alone."""

    def sampler(own: Pool) -> Sampler:
        images, labels = load_pool(own)

        def sample(random: np.random.Generator, count: int) -> Samples:
            chosen = random.integers(len(images), size=count)
            maps = torch.tensor(np.eye(2, 3) + random.uniform(-0.12, 0.12, (count, 2, 3)), dtype=torch.float32)
            pixels = torch.from_numpy(images[chosen]) / 255
            moved = grid_sample(pixels, affine_grid(maps, list(pixels.shape), False), align_corners=False)
            return avg_pool2d(moved, pixels.shape[-1] // side).numpy(), labels[chosen]

        return sample

    threat = Threat(radius, 0.25, 0, 1, ramp=0.6)
    return Task("digits", (1, side, side), CLASS_COUNT, threat, sampler("train"), sampler(pool), 1)


def textures(random: np.random.Generator, radius: float, side: int) -> Task:
    """Colour images: each class is a smooth pattern, which is moved about and covered with smooth noise."""
    shape = (3, side, side)

    def fields(random: np.random.Generator, count: int, blur: float) -> np.ndarray:
        field = gaussian_filter(random.standard_normal((count, *shape), np.float32), (0, 0.5, blur, blur), mode="wrap")
        return field / field.std()

    patterns = fields(random, CLASS_COUNT, 2.5)

    def sample(random: np.random.Generator, count: int) -> Samples:
        labels, shifts = random.integers(CLASS_COUNT, size=count), random.integers(-3, 4, (count, 2))
        moved = np.stack([np.roll(patterns[label], shift, (1, 2)) for label, shift in zip(labels, shifts, strict=True)])
        return (0.5 + 0.1 * moved + 0.16 * fields(random, count, 1.5)).clip(0, 1), labels

    return Task("textures", shape, CLASS_COUNT, Threat(radius, 4 * radius, 0, 1, ramp=0.6), sample, sample, 1)


def table(random: np.random.Generator) -> Task:
    """Standardised, correlated and skewed columns. The class depends on pairs of their hidden causes."""
    columns, causes, classes = int(random.integers(16, 41)), 10, int(random.integers(2, 5))
    mixing, skew = random.standard_normal((causes, columns)) / causes**0.5, random.uniform(0, 0.2, columns)
    linear, paired = random.standard_normal((causes, classes)), random.standard_normal((classes, causes, causes))

    def sample(random: np.random.Generator, count: int) -> Samples:
        hidden = random.standard_normal((count, causes))
        cells = hidden @ mixing + 0.3 * random.standard_normal((count, columns))
        scores = hidden @ linear + 0.25 * np.einsum("ni,cij,nj->nc", hidden, paired, hidden)
        return cells + skew * (cells**2 - 1), scores.argmax(axis=1)

    return Task("table", (columns,), classes, Threat(0.08, 0.3, -np.inf, np.inf), sample, sample, 4)


def embeddings(random: np.random.Generator) -> Task:
    """Points on a sphere, in many overlapping topics. Each topic belongs to one of two classes."""
    dimensions = int(random.integers(24, 49))
    topics = random.standard_normal((60, dimensions))

    def sample(random: np.random.Generator, count: int) -> Samples:
        topic = random.integers(len(topics), size=count)
        points = topics[topic] + 0.9 * random.standard_normal((count, dimensions))
        return points / (points**2).mean(axis=1, keepdims=True) ** 0.5, topic % 2

    return Task("embeddings", (dimensions,), 2, Threat(0.08, 0.3, -np.inf, np.inf), sample, sample, 4)


def pendulums(random: np.random.Generator) -> Task:
    """Hold a row of inverted pendulums upright, which springs join. The teacher is a regulator with limited torque."""
    count = int(random.integers(4, 8))
    gravity, springs = random.uniform(0.5, 1.5, count), np.diag(random.uniform(0.5, 1.5, count - 1), 1)
    coupling = springs + springs.T - np.diag((springs + springs.T).sum(axis=1))
    zero, unit = np.zeros((count, count)), np.eye(count)
    drift, torque = np.block([[zero, unit], [coupling, -0.1 * unit]]), np.vstack([zero, unit])
    gains: Any = torque.T @ solve_continuous_are(drift, torque, np.eye(2 * count), 4 * unit)

    def sample(random: np.random.Generator, size: int) -> Samples:
        states = random.uniform(-2, 2, (size, 2 * count))  # the angles, then their rates
        return states, np.tanh(0.5 * (-states @ gains.T - gravity * np.sin(states[:, :count])))

    return Task("pendulums", (2 * count,), count, Threat(0.05, 0.1, -2, 2), sample, sample, 4, tolerance=0.8)


def advisories(random: np.random.Generator) -> Task:
    """A few readings of sensors. The advice with the highest score is given, and each score is a sum of waves."""
    readings, advice = int(random.integers(3, 7)), int(random.integers(3, 6))
    frequencies, phases = random.normal(0, random.uniform(1, 2.5), (readings, 12)), random.uniform(0, 7, 12)
    mixing = random.standard_normal((12, advice))

    def sample(random: np.random.Generator, count: int) -> Samples:
        states = random.uniform(-1, 1, (count, readings))
        return states, (np.sin(states @ frequencies + phases) @ mixing).argmax(axis=1)

    return Task("advisories", (readings,), advice, Threat(0.02, 0.05, -1, 1), sample, sample, 2)
