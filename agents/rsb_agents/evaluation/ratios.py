"""Geometric mean ratios between methods, with paired bootstrap intervals."""

import math
from typing import NamedTuple

import numpy as np

_RESAMPLES = 2000


class Ratio(NamedTuple):
    mean: float
    low: float  # the ends of a 95% interval
    high: float

    def __str__(self) -> str:
        return "-" if math.isnan(self.mean) else f"{self.mean:.2f} ({self.low:.2f}-{self.high:.2f})"


def paired_ratio(costs: np.ndarray, baseline: np.ndarray) -> Ratio:
    """Each is [instances] or [seeds, instances]. Instances are resampled in pairs, and each side's seeds apart."""
    own, other = np.log(np.atleast_2d(costs)), np.log(np.atleast_2d(baseline))
    if not own.size or np.isnan(own).any() or np.isnan(other).any():
        return Ratio(math.nan, math.nan, math.nan)
    if np.array_equal(own, other):
        return Ratio(1.0, 1.0, 1.0)
    random = np.random.default_rng(0)
    seeds, instances, other_seeds = (
        random.multinomial(count, np.full(count, 1 / count), _RESAMPLES) / count for count in (*own.shape, len(other))
    )
    means = ((seeds @ own - other_seeds @ other) * instances).sum(axis=1)
    return Ratio(*np.exp([own.mean() - other.mean(), *np.quantile(means, [0.025, 0.975])]).tolist())
