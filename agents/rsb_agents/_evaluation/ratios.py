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
    """`costs` is [instances] or [seeds, instances], `baseline` [instances]. Seeds and instances are both resampled."""
    logs = np.log(np.atleast_2d(costs) / baseline)
    if not logs.size:
        return Ratio(math.nan, math.nan, math.nan)
    random = np.random.default_rng(0)
    seeds, instances = (
        random.multinomial(count, np.full(count, 1 / count), _RESAMPLES) / count for count in logs.shape
    )
    means = ((seeds @ logs) * instances).sum(axis=1)
    return Ratio(*np.exp([logs.mean(), *np.quantile(means, [0.025, 0.975])]).tolist())
