"""How far a run of the file can stray from exact arithmetic, node by node.

A run may merge a sum with the scalings and additions after it, and add all those terms in any order. No partial sum
then passes the larger of the positive and the negative total. Any number below the least normal one may become zero.
"""

from typing import Any, NamedTuple

import numpy as np

LARGEST = 1e12  # of a weight or a value, so that no order of multiplying them overflows
_SLACK = 1 + 2.0**-22  # for this module's own rounding


class Format(NamedTuple):
    unit: float  # the relative error of one rounding
    library_unit: float  # in which the errors of sigmoid and tanh are stated
    tiny: float  # the least normal number


FLOAT32, FLOAT64 = Format(2.0**-24, 2.0**-24, 2.0**-126), Format(2.0**-52, 2.0**-51, 1e-200)


class Enclosure(NamedTuple):
    """Of each element of a tensor, in any run."""

    lower: Any
    upper: Any
    error: Any  # its distance from the affine function of the neurons that stands for it
    settled: Any  # the part of that which does not come from the additions that a run may still reorder
    additions: Any  # their number
    gain: Any  # their positive terms, summed
    loss: Any  # the magnitudes of their negative terms, summed
    load: Any  # at least what flushing can lose, in units of the least normal number

    @property
    def size(self) -> np.ndarray:
        return np.maximum(-self.lower, self.upper)

    @property
    def peak(self) -> np.ndarray:
        return np.maximum(self.gain, self.loss)


def one_term(lower: np.ndarray, upper: np.ndarray, error: Any = 0.0) -> Enclosure:
    zeros, gain, loss = np.zeros_like(lower), np.maximum(upper, 0), np.maximum(-lower, 0)
    return Enclosure(lower, upper, zeros + error, zeros + error, zeros, gain, loss, zeros)


def approximated(exact: Enclosure, error: Any) -> Enclosure:
    return one_term(exact.lower - error, exact.upper + error, exact.error + error)


def _rounded(kind: Format, exact: Enclosure, roundings: Any) -> Enclosure:
    """Each term is rounded so many times more. The last addition is off by a unit of the result."""
    unit = _SLACK * kind.unit * np.exp(kind.unit * (exact.additions + roundings))
    terms = unit * roundings * (exact.gain + exact.loss) + 2 * kind.tiny * exact.load
    sums = unit * (np.maximum(exact.additions - 1, 0) * exact.peak + (exact.additions > 0) * exact.size)
    gain, loss = (total + terms * (total > 0) for total in (exact.gain, exact.loss))
    lower, upper = exact.lower - terms - sums, exact.upper + terms + sums
    lower, upper = lower * (exact.loss > 0), upper * (exact.gain > 0)  # rounding keeps a sign
    settled = exact.settled + terms
    return Enclosure(lower, upper, settled + sums, settled, exact.additions, gain, loss, exact.load)


def of_sums(kind: Format, plus: Any, minus: Any, pattern: Any, roundings: int, x: Enclosure) -> Enclosure:
    """`plus` and `minus` hold the magnitudes of the weights of each sign, and `pattern` a one for each."""
    is_alive = x.size > 0
    vectors = np.column_stack([x.lower, x.upper, np.maximum(x.upper, 0), np.maximum(-x.lower, 0), x.error, is_alive])
    up, down = (plus @ vectors).T, (minus @ vectors).T
    terms, load = (pattern @ np.column_stack([is_alive, is_alive + x.size + x.load])).T
    ends, totals, error = (up[0] - down[1], up[1] - down[0]), (up[2] + down[3], up[3] + down[2]), up[4] + down[4]
    exact = Enclosure(*ends, error, error, np.maximum(terms - 1, 0), *totals, load + up[5] + down[5])
    return _rounded(kind, exact, roundings)


def of_scaling(kind: Format, factors: np.ndarray, roundings: Any, divisor: np.ndarray, x: Enclosure) -> Enclosure:
    keeps, steepness = factors >= 0, np.abs(factors)
    ends = factors * np.where(keeps, (x.lower, x.upper), (x.upper, x.lower))
    gain, loss = steepness * np.where(keeps, (x.gain, x.loss), (x.loss, x.gain))
    load = (x.load + 1 + x.peak) * (1 / divisor + steepness + 1) * (x.peak * steepness > 0)
    exact = Enclosure(ends[0], ends[1], 0, steepness * x.settled, x.additions, gain, loss, load)
    return _rounded(kind, exact, roundings)


def of_addition(kind: Format, left: Enclosure, right: Enclosure) -> Enclosure:
    exact, is_rounded = Enclosure(*map(np.add, left, right)), (left.peak > 0) & (right.peak > 0)
    return _rounded(kind, exact._replace(additions=exact.additions + is_rounded, load=exact.load + 2 * is_rounded), 0)
