"""Intervals on the ratio of two variants that share their seeds and instances, and what they decide."""

import math

import numpy as np
from scipy.stats import t

from rsb_agents.evaluation import Ratio

FIRST_LOOK = 5  # seeds
LEVEL = 0.95
# Stopping at a narrow interval favours a variance that came out low. With this level, 95% remain at any variance.
SEQUENTIAL_LEVEL = 0.97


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
    by_seed, by_instance = log_ratios.mean(1, keepdims=True) - mean, log_ratios.mean(0) - mean
    rest = np.square(log_ratios - mean - by_seed - by_instance).mean() / ((seeds - 1) * (instances - 1))
    of_seeds, of_instances = np.square(by_seed).mean() / (seeds - 1), np.square(by_instance).mean() / (instances - 1)
    # Both hold the rest, which is to count once. The degrees of freedom are Satterthwaite's.
    shared = min(rest, of_seeds, of_instances)
    if not (variance := of_seeds + of_instances - shared) > 0:
        return Ratio(*[math.exp(mean)] * 3)
    freedom = (of_seeds + of_instances) ** 2 / (of_seeds**2 / (seeds - 1) + of_instances**2 / (instances - 1))
    half = t.ppf((1 + level) / 2, freedom) * math.sqrt(variance)
    return Ratio(*np.exp([mean, mean - half, mean + half]).tolist())


def width(ratio: Ratio) -> float:
    """The ± of the interval, as a share of the ratio."""
    return math.inf if math.isnan(ratio.high) else ratio.high / ratio.mean - 1


def verdict(ratio: Ratio, equal_within: float) -> str:
    if ratio.high < 1 or ratio.low > 1:
        return "better" if ratio.high < 1 else "worse"
    furthest = max(ratio.high, 1 / ratio.low) - 1
    return f"equal within {math.ceil(1000 * furthest) / 10:g}%" if furthest <= equal_within else "undecided"
