"""Additions and scalings, and what a runtime may fuse them with."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .enclosure import Enclosure, Numbers, fits, flushed, grain_of, is_power_of_two, outward, settled, sum_towards
from .entry import SLACK, Enclosed, Entry
from .precision import LEAST, Precision


def widened(exact: Enclosure, rate: Numbers, floor: Numbers, stray: Numbers) -> Enclosure:
    """The ends and totals of a sum that is off by `rate` of its peak plus `floor`. Only `stray` can turn a sign."""
    lower, upper, minor = exact.lower, exact.upper, np.minimum(exact.gain, exact.loss)
    gain, loss = (total * (1 + 2 * rate) + floor * (total > 0) + stray for total in (exact.gain, exact.loss))
    lower = np.maximum(lower - rate * (np.abs(lower) + minor) - floor, -loss)
    upper = np.minimum(upper + rate * (np.abs(upper) + minor) + floor, gain)
    return exact._replace(lower=lower, upper=upper, gain=gain, loss=loss)


@dataclass(frozen=True, eq=False)
class Constants(Entry):
    values: np.ndarray
    precision: Precision  # of the node that reads them

    def enclose(self, *_: Enclosure) -> Enclosed:
        return self._enclosed

    @cached_property
    def _enclosed(self) -> Enclosed:
        values, precision = self.values[:, None], self.precision
        size = np.abs(values)
        error = SLACK * (precision.doubt * size + precision.offset) + size * (size < precision.stored.tiny)
        return Enclosed(settled(values - error, values + error, error, grain_of(values) * (error == 0)))


@dataclass(frozen=True, eq=False)
class Addition(Entry):
    """If the operands are sums, the terms of both may be added in any order."""

    precision: Precision
    residual: Numbers  # what the importer lost in adding their constants
    is_lossy: bool  # it lost something in adding their weights too
    is_linear = True

    def enclose(self, *operands: Enclosure) -> Enclosed:
        (left, right), stored, inner = operands, self.precision.stored, self.precision.inner
        total = Enclosure(*map(np.add, left, right))._replace(
            lower=sum_towards(left.lower, right.lower, -np.inf),
            upper=sum_towards(left.upper, right.upper, np.inf),
            grain=np.minimum(left.grain, right.grain),
        )
        if self.precision.is_exact:
            lost = self.residual + self.is_lossy * inner.unit * (left.peak + right.peak)
            return Enclosed(settled(total.lower, total.upper, total.error + lost, total.grain), floor=lost)
        peak, peaks, is_fused = total.peak, (left.peak, right.peak), total.terms > 0
        is_rounded = ~fits(peak, total.grain, stored) & (np.minimum(*peaks) > 0)
        unit = SLACK * inner.unit * is_rounded
        mingling = left.terms * peaks[1] + right.terms * peaks[0]
        for one, own in zip(operands, peaks, strict=True):  # a sum that was exact alone is not among other terms
            mingling += one.terms * own * (one.grain > 0)
        mingling *= unit * np.exp(unit * total.terms)
        # The last addition may be that of a bias, into which a runtime has merged constants in the stored type.
        merging = 2 * stored.unit * (is_rounded & is_fused) if self.precision.is_narrow else 0.0
        flushing = stored.tiny * is_rounded * (total.grain < stored.tiny)
        total = widened(total, merging, mingling + 2 * flushing * is_fused, 0.0)
        lower, upper = outward(total.lower, total.upper, inner)
        size, floor = np.maximum(-lower, upper), mingling + 3 * flushing + self.residual
        numbers = total._replace(
            lower=lower,
            upper=upper,
            error=total.error + unit * size + merging * peak + floor,
            grain=total.grain * ~is_rounded,
            terms=total.terms + is_rounded,
            gain=np.maximum(total.gain, upper),
            loss=np.maximum(total.loss, -lower),
        )
        return Enclosed(numbers, unit + merging, floor, np.where(is_fused, numbers.peak, size) > inner.largest)

    def spread(self, *magnitudes: np.ndarray) -> np.ndarray:
        return magnitudes[0] + magnitudes[1]


@dataclass(frozen=True, eq=False)
class Scaling(Entry):
    """If the operand is a sum, the factor may go into each of its weights. Further operands are multiplied by zero."""

    factors: np.ndarray  # [numbers, 1]
    precision: Precision
    heaviest: float = 0.0  # the largest weight of a sum that it is fused into, times the largest factor
    is_linear = True

    def enclose(self, *operands: Enclosure) -> Enclosed:
        (x, *unread), precision, factors, steepness = operands, self.precision, self.factors, np.abs(self.factors)
        stored, inner, keeps = precision.stored, precision.inner, factors >= 0
        scaled = x._replace(
            lower=np.where(keeps, x.lower, x.upper) * factors,
            upper=np.where(keeps, x.upper, x.lower) * factors,
            error=steepness * x.error + sum(0 * one.error.sum(axis=0) for one in unread),
            gain=np.where(keeps, x.gain, x.loss) * steepness,
            loss=np.where(keeps, x.loss, x.gain) * steepness,
        )
        if self._is_sign:
            return Enclosed(scaled)
        peak, grain = scaled.peak, x.grain * self._grain if x.grain.any() else x.grain
        is_moved = ~((fits(peak, grain, stored) | (steepness == 1) | (steepness == 0)) & precision.is_certain)
        is_rounded = is_moved & ~self._is_shift
        is_fused = is_moved & (x.terms > 0)
        # A division may be a reciprocal and a product. The terms of a sum add up to at most twice its peak.
        rate = SLACK * (2 * inner.unit + precision.doubt) * is_rounded
        anew = inner.unit * (x.terms + 3) * (x.grain > 0)  # the sum may have been exact only without the factor
        rate += (rate + SLACK * (2 * stored.unit + anew * np.exp(anew))) * (is_fused & is_rounded)
        stray = precision.offset * x.size + LEAST * ((steepness > 0) & (steepness < LEAST))
        lost = steepness * flushed(x, stored.tiny) + peak * (steepness < stored.tiny) + stored.tiny * x.load * is_fused
        is_small = (scaled.lower < stored.tiny) & (scaled.upper > -stored.tiny)
        floor = (lost + stored.tiny * is_small) * is_moved + stray
        # A product of two short numbers is exact in float64, and rounding it keeps order.
        is_sharp = ~is_fused & self._is_short & _is_short(x.lower) & _is_short(x.upper)
        total = widened(scaled, rate * ~is_sharp, peak * (steepness < stored.tiny) + floor * is_fused + stray, stray)
        lower, upper = outward(total.lower, total.upper, inner)
        error, grain = scaled.error + rate * peak + floor, grain * ~is_rounded
        if precision.is_exact:
            return Enclosed(settled(lower, upper, error, grain), rate, floor)
        gain, loss = np.maximum(total.gain, upper), np.maximum(total.loss, -lower)
        terms = np.maximum(x.terms, is_moved if unread else is_rounded)  # a weight stays one, whatever its value
        numbers = Enclosure(lower, upper, error, grain, terms, gain, loss, np.where(x.terms > 0, x.load, x.size))
        return Enclosed(numbers, rate, floor, (numbers.peak > inner.largest) | (self.heaviest > stored.largest))

    def spread(self, *magnitudes: np.ndarray) -> np.ndarray:
        return np.abs(self.factors) * magnitudes[0]

    @cached_property
    def _is_sign(self) -> bool:
        return self.precision.is_certain and bool((np.abs(self.factors) == 1).all())

    @cached_property
    def _grain(self) -> np.ndarray:
        return grain_of(self.factors)

    @cached_property
    def _is_shift(self) -> np.ndarray:
        return is_power_of_two(self.factors) & self.precision.is_certain

    @cached_property
    def _is_short(self) -> np.ndarray:
        return _is_short(self.factors) & self.precision.is_certain


@dataclass(frozen=True, eq=False)
class MovedFactor(Entry):
    """A product of matrices, which a runtime may work out before it applies a factor of one of them."""

    factor: float
    precision: Precision
    is_linear = True

    def enclose(self, *operands: Enclosure) -> Enclosed:
        [x], inner = operands, self.precision.inner
        floor = 2 * inner.tiny * (x.terms + 1) * self.factor * (x.peak > 0)
        numbers = widened(x, 0.0, floor, 0.0)._replace(error=x.error + floor)
        return Enclosed(numbers, floor=floor, is_lost=x.peak > inner.largest * self.factor)


def _is_short(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32) == values
