"""The network's own variables, and the steps that only round a number or know more about it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rsb.operators import operator_named

from .enclosure import Enclosure, fits, grain_of, outward, settled, with_zero
from .entry import SLACK, Enclosed, Entry
from .precision import LEAST, Format, Precision

_IMAGE_ERROR = 2.0**-50


@dataclass(frozen=True, eq=False)
class Inputs(Entry):
    """Its operand is the box. A run reads an input that is fixed as the nearest number of its type."""

    kinds: tuple[tuple[slice, Format], ...]

    def enclose(self, *operands: Enclosure) -> Enclosed:
        [x] = operands
        lower, upper, is_lost = x.lower.copy(), x.upper.copy(), np.zeros(x.lower.shape, bool)
        for span, kind in self.kinds:
            is_lost[span] = x.size[span] > kind.largest
            if (is_fixed := x.lower[span] == x.upper[span]).any():
                ends = outward(x.lower[span], x.upper[span], kind)
                lower[span], upper[span] = np.where(is_fixed, ends, (x.lower[span], x.upper[span]))
        error = np.maximum(x.lower - lower, upper - x.upper)
        numbers = settled(*with_zero(lower, upper, LEAST), SLACK * error, x.grain * (error == 0))
        return Enclosed(numbers, floor=numbers.error, is_lost=is_lost)


@dataclass(frozen=True, eq=False)
class Neurons(Entry):
    """The exact function of the number that the run gives it. As variables, they have no error."""

    activation: str

    def enclose(self, *operands: Enclosure) -> Enclosed:
        [z], operator = operands, operator_named(self.activation)
        lower, upper = z.lower, z.upper
        if z.grain.any():
            step = np.where(z.grain > 0, z.grain, 1)
            lower, upper = np.where(z.grain > 0, (np.ceil(lower / step) * step, np.floor(upper / step) * step), z[:2])
        if operator.is_identity:
            return Enclosed(z._replace(lower=lower, upper=upper, error=0 * z.error))
        if operator.is_rectifier:
            return Enclosed(settled(np.maximum(lower, 0), np.maximum(upper, 0), 0 * z.error, z.grain))
        least, most = operator.image(np.nan_to_num(lower), np.nan_to_num(upper))
        if operator.jumps_within is not None:
            return Enclosed(settled(least, most, 0 * z.error, 1.0))
        underflow = LEAST * (z.size > 0)
        least = least - _IMAGE_ERROR * np.abs(least) - underflow * (not operator.is_never_negative) * (lower < 0)
        most = most + _IMAGE_ERROR * np.abs(most) + underflow
        return Enclosed(settled(least, most, 0 * z.error, z.grain**2 * (self.activation == "square")))


@dataclass(frozen=True, eq=False)
class Multiples(Entry):
    """The variables of a layer of products."""

    def enclose(self, *operands: Enclosure) -> Enclosed:
        [factors] = operands
        left, right = np.split(np.stack(factors[:4]), 2, axis=1)
        corners = (left[:2, None] * right[:2]).reshape(4, *left.shape[1:])
        least, most = corners.min(axis=0), corners.max(axis=0)
        least, most = least - _IMAGE_ERROR * np.abs(least), most + _IMAGE_ERROR * np.abs(most)
        products = np.stack([least, most, 0 * (left[2] + right[2]), left[3] * right[3]])
        return Enclosed(settled(*np.concatenate([products, np.zeros_like(products)], axis=1)))


@dataclass(frozen=True, eq=False)
class Stored(Entry):
    """Rounding to a type. A runtime may keep a wider one, and go on fusing."""

    kind: Format
    is_term: bool = False  # of a product, which a later factor may be moved into
    is_linear = True

    def enclose(self, *operands: Enclosure) -> Enclosed:
        [x], kind = operands, self.kind
        is_rounded = ~fits(x.size, x.grain, kind)
        lower, upper = outward(x.lower, x.upper, kind)
        rate = SLACK * kind.unit * is_rounded
        if kind.dtype is None:  # `outward` knows nothing of float64's own rounding
            lower, upper = lower - 2.0**-52 * np.abs(lower) * is_rounded, upper + 2.0**-52 * np.abs(upper) * is_rounded
        floor = kind.tiny * (is_rounded & (lower < kind.tiny) & (upper > -kind.tiny) & (x.size > 0))
        numbers = x._replace(
            lower=lower,
            upper=upper,
            error=x.error + rate * x.size + floor,
            terms=np.maximum(x.terms, is_rounded & self.is_term),
            gain=np.maximum(x.gain * (1 + rate), upper),
            loss=np.maximum(x.loss * (1 + rate), -lower),
        )
        return Enclosed(numbers, rate, floor, x.size > kind.largest)


@dataclass(frozen=True, eq=False)
class Approximation(Entry):
    """A number that is off by `absolute`, by `relative` of itself, and by `per_argument` of a second operand."""

    kind: Format
    relative: float
    absolute: float = 0.0
    per_argument: float = 0.0
    exponent: int = 1  # of that operand
    largest_argument: float = np.inf

    def enclose(self, *operands: Enclosure) -> Enclosed:
        (y, *arguments), kind = operands, self.kind
        stray = self.absolute + sum(self.per_argument * x.size**self.exponent for x in arguments)
        is_lost = np.any([x.upper > self.largest_argument for x in arguments], axis=0)
        return approximated(y, SLACK * self.relative, SLACK * stray, kind, is_lost)


@dataclass(frozen=True, eq=False)
class Normalised(Entry):
    """(x - mean) / sqrt(variance + epsilon), whether the variance is taken about the mean or as E[x²] - E[x]².

    The operands are the results, and for each its x, its reciprocal root and, unless there is none, its mean.
    """

    count: int
    precision: Precision

    def enclose(self, *operands: Enclosure) -> Enclosed:
        (y, x, scale, *means), kind = operands, self.precision.inner
        rate = SLACK * (kind.unit * (self.count + 8) + self.precision.doubt)
        # E[x²] is the variance plus the square of the mean, so this is all that cancellation can cost.
        lean = sum(mean.size for mean in means) * scale.upper
        relative = 3 * rate * (1 + lean**2) + self.count * kind.tiny * scale.upper**2
        stray = 3 * (rate * (1 + lean) * len(means) + self.precision.stored.tiny * scale.upper)
        is_lost = (relative > 0.5) | (self.count * x.size.max(axis=0) ** 2 > kind.largest)
        enclosed = approximated(y, relative, stray, kind, is_lost)
        # It is the sum x·s - mean·s, and a bias may be added to the second term first.
        return enclosed._replace(numbers=enclosed.numbers._replace(terms=np.full_like(y.terms, 2)))


@dataclass(frozen=True, eq=False)
class InAnyOrder(Entry):
    """Products, whose factors are the second operand. Another order may overflow or underflow on the way."""

    kind: Format

    def enclose(self, *operands: Enclosure) -> Enclosed:
        y, factors = operands
        sizes = np.maximum(factors.size, 1).reshape(len(y.lower), -1, y.lower.shape[1])
        largest = sizes.prod(axis=1)
        is_whole = (factors.grain >= 1).all()
        stray = sizes.shape[1] * self.kind.tiny * largest * (not is_whole)
        relative = sizes.shape[1] * self.kind.unit * ~(is_whole & fits(largest, np.ones(1), self.kind))
        return approximated(y, relative, stray, self.kind, 2 * largest > self.kind.largest)


def approximated(
    y: Enclosure, relative: np.ndarray | float, stray: np.ndarray | float, kind: Format, is_lost: np.ndarray
) -> Enclosed:
    lower, upper = y.lower - relative * np.abs(y.lower) - stray, y.upper + relative * np.abs(y.upper) + stray
    lower, upper = with_zero(lower, upper, kind.tiny)
    is_small = (lower < kind.tiny) & (upper > -kind.tiny) & (lower < upper)
    own = relative * y.size + stray + kind.tiny * is_small
    numbers = settled(lower, upper, y.error + own)
    return Enclosed(numbers, floor=own, is_lost=is_lost | (numbers.size > kind.largest))


@dataclass(frozen=True, eq=False)
class Within(Entry):
    """The first operand, of which intervals cannot see that it is this function of the others."""

    function: Literal["maximum", "magnitude", "either"]
    is_linear = True

    def enclose(self, *operands: Enclosure) -> Enclosed:
        y, a, b = operands[0], operands[1], operands[-1]
        if self.function == "magnitude":
            least, most = np.maximum(np.maximum(a.lower, -a.upper), 0), a.size
        else:
            least = (np.maximum if self.function == "maximum" else np.minimum)(a.lower, b.lower)
            most = np.maximum(a.upper, b.upper)
        grain = np.maximum(y.grain, np.minimum(a.grain, b.grain))
        return Enclosed(settled(np.maximum(y.lower, least), np.minimum(y.upper, most), y.error, grain))


@dataclass(frozen=True, eq=False)
class Clipped(Entry):
    """The first operand, which is the second held between two ends."""

    low: float
    high: float
    is_linear = True

    def enclose(self, *operands: Enclosure) -> Enclosed:
        y, x = operands
        return Enclosed(settled(x.lower.clip(self.low, self.high), x.upper.clip(self.low, self.high), y.error, y.grain))


@dataclass(frozen=True, eq=False)
class Index(Entry):
    """A computed index, on which a run fails unless it names a place."""

    length: int

    def enclose(self, *operands: Enclosure) -> Enclosed:
        [x] = operands
        return Enclosed(x, is_lost=(x.lower <= -self.length - 1) | (x.upper >= self.length))


def box_of(lower: np.ndarray, upper: np.ndarray, is_whole: np.ndarray) -> Enclosure:
    """From arrays [inputs, boxes], and a mask [inputs]."""
    grain = np.zeros_like(lower) + is_whole[:, None]
    if (is_fixed := lower == upper).any():
        grain[is_fixed] = grain_of(lower[is_fixed])
    return settled(lower, upper, 0.0, grain)
