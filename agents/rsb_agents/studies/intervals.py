"""Intervals on the ratio of two variants that share their seeds and instances, and what they decide."""

import math

import numpy as np
from scipy.stats import t

from rsb_agents.evaluation import Ratio

FIRST_LOOK = 10  # seeds; fewer would too often miss one that fails now and then
LEAST_TOLD = 0.5
LEVEL = 0.95
# Stopping at a narrow interval favours a variance that came out low. For normal seeds, this level leaves 95%.
SEQUENTIAL_LEVEL = 0.965


def next_look(seeds: int) -> int:
    return seeds + math.ceil(seeds / 4)


def interval(log_ratios: np.ndarray, level: float = LEVEL) -> Ratio:
    """Of [seeds, instances]. Both are samples, so the variance has a part of each, as in a two-way analysis."""
    seeds, instances = log_ratios.shape
    if not log_ratios.size:
        return Ratio(math.nan, math.nan, math.nan)
    mean = float(log_ratios.mean())
    if min(seeds, instances) < 2:
        return Ratio(math.exp(mean), math.nan, math.nan)
    of_seeds, of_instances, rest = _variances(log_ratios)
    # Both hold the rest, which is to count once. The degrees of freedom are Satterthwaite's.
    shared = min(rest, of_seeds, of_instances)
    if not (variance := of_seeds + of_instances - shared) > 0:
        return Ratio(*[math.exp(mean)] * 3)
    freedom = (of_seeds + of_instances) ** 2 / (of_seeds**2 / (seeds - 1) + of_instances**2 / (instances - 1))
    half = t.ppf((1 + level) / 2, freedom) * math.sqrt(variance)
    return Ratio(*np.exp([mean, mean - half, mean + half]).tolist())


def _variances(log_ratios: np.ndarray) -> tuple[float, float, float]:
    """Of the mean: judged by the seeds' means, by the instances' means, and by what neither explains."""
    (seeds, instances), centred = log_ratios.shape, log_ratios - log_ratios.mean()
    by_seed, by_instance = centred.mean(1, keepdims=True), centred.mean(0)
    rest = np.square(centred - by_seed - by_instance).mean() / ((seeds - 1) * (instances - 1))
    return np.square(by_seed).mean() / (seeds - 1), np.square(by_instance).mean() / (instances - 1), rest


def least_width(log_ratios: np.ndarray) -> float:
    """The ± that the instances would leave with any number of seeds."""
    if min(log_ratios.shape) < 2:
        return math.nan
    _, of_instances, rest = _variances(log_ratios)
    return math.expm1(
        t.ppf((1 + SEQUENTIAL_LEVEL) / 2, log_ratios.shape[1] - 1) * math.sqrt(max(of_instances - rest, 0))
    )


def width(ratio: Ratio) -> float:
    """The ± of the interval, as a share of the ratio."""
    return math.inf if math.isnan(ratio.high) else ratio.high / ratio.mean - 1


def verdict(ratio: Ratio, equal_within: float, told: float = 1.0) -> str:
    """`told` is the share of the pairs of runs of which one was solved. The others are equal only by the cap."""
    if ratio.high < 1 or ratio.low > 1:
        return "better" if ratio.high < 1 else "worse"
    furthest = max(ratio.high, 1 / ratio.low) ** (1 / told) - 1 if told >= LEAST_TOLD else math.inf
    return f"equal within {math.ceil(1000 * furthest) / 10:g}%" if furthest <= equal_within else "undecided"
