"""Aggregates of scores [seeds, instances], with intervals that resample networks, instances and seeds.

The definitions are those of Agarwal et al., "Deep reinforcement learning at the edge of the statistical precipice".
A resample is a row of counts, which say how often each seed or instance is drawn.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A figure with its 95% interval.

    Attributes:
        value: The figure.
        low: The lower end of the interval.
        high: The upper end.
    """

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f}-{self.high:.2f})"


class Bootstrap:
    """Networks are drawn within their group, and then instances within each drawn network.

    All methods get the same draws, so comparisons are paired, and no interval depends on which methods there are.
    """

    def __init__(self, groups: Sequence[str], networks: Sequence[str]) -> None:
        random, members = np.random.default_rng(0), dict[str, dict[str, list[int]]]()
        for place, (group, network) in enumerate(zip(groups, networks, strict=True)):
            members.setdefault(group, {}).setdefault(network, []).append(place)
        self.counts = np.ones((1 + _RESAMPLES, len(networks)), int)  # the first row is the sample itself
        for own in members.values():
            draws = random.multinomial(len(own), _even(len(own)), _RESAMPLES)
            for places, times in zip(own.values(), draws.T, strict=True):
                self.counts[1:, places] = random.multinomial(times * len(places), _even(len(places)))

    def interquartile_mean(self, scores: np.ndarray) -> Estimate:
        order = scores.argsort(axis=None)
        counts = (_seed_counts(len(scores), 1)[:, :, None] * self.counts[:, None]).reshape(len(self.counts), -1)
        ranks = np.pad(counts[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
        total = ranks[:, -1:]
        kept = np.diff(ranks.clip(total // 4, total - total // 4))
        return _estimate(kept @ scores.ravel()[order] / kept.sum(axis=1))

    def probability_of_improvement(self, scores: np.ndarray, other: np.ndarray) -> Estimate:
        """That a random seed beats a random seed of the other on a random instance. A tie counts half."""
        wins = (1 + np.sign(scores[:, None] - other[None])) / 2
        own, others = _seed_counts(len(scores), 1) / len(scores), _seed_counts(len(other), 2) / len(other)
        return _estimate(np.einsum("rs,rt,sti,ri->r", own, others, wins, self._shares(), optimize=True))

    def profile(self, scores: np.ndarray, thresholds: np.ndarray) -> list[Estimate]:
        """The share of runs that score above each threshold."""
        seeds, shares = _seed_counts(len(scores), 1) / len(scores), self._shares()
        return [_estimate((seeds @ (scores > threshold) * shares).sum(axis=1)) for threshold in thresholds]

    def _shares(self) -> np.ndarray:
        return self.counts / self.counts.sum(axis=1, keepdims=True)


def _even(count: int) -> np.ndarray:
    return np.full(count, 1 / count)


def _seed_counts(seeds: int, side: int) -> np.ndarray:
    return np.vstack([np.ones(seeds, int), np.random.default_rng(side).multinomial(seeds, _even(seeds), _RESAMPLES)])


def _estimate(values: np.ndarray) -> Estimate:
    return Estimate(float(values[0]), *np.quantile(values[1:], [0.025, 0.975]).tolist())
