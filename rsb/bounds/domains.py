"""Intervals at the edge of a function's domain or at a jump, where it matters on which side of a number they end."""

from fractions import Fraction

import numpy as np

from rsb.formats import Layer, Network, Region
from rsb.operators import Operator

from .expressions import ROUNDING

LARGEST_VALUE = 1e30  # leaves float32 some room for sums
_NEAR = 1e-9  # of a row's terms
_LONGEST_UNROUNDED = 36  # bits
_MOST_EXACT_TERMS = 20_000


class OutOfDomain(OverflowError):
    """The interval of some neurons reaches to where their function is undefined, or too large for float32."""

    inputs: np.ndarray | None = None  # at which a run shows it

    def __init__(self, layer: int, rows: np.ndarray, function: str, interval: np.ndarray) -> None:
        super().__init__(layer, rows, function, interval)
        self.layer, self.rows, self.function, self.interval = layer, rows, function, interval


def is_outside(operator: Operator, intervals: np.ndarray) -> np.ndarray:
    """With the intervals as the search will hold them."""
    least, most = operator.image(*np.array(tightly_outward(intervals), float))
    return ~(np.maximum(-least, most) < LARGEST_VALUE)


def is_on_edge(operator: Operator, intervals: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Whether rounding alone may be what takes an interval over a jump, or out of the domain."""
    if operator.jumps_within is None:
        return is_outside(operator, intervals)
    lower, upper = intervals.T
    near = _NEAR * size + 1e-200
    return (operator.exact(lower) != operator.exact(lower + near)) | (
        operator.exact(upper) != operator.exact(upper - near)
    )


def tightly_outward(intervals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In float32. An end that is a float32 stays."""
    with np.errstate(over="ignore"):
        lower, upper = intervals.T.astype(np.float32)
    return (
        np.where(lower > intervals[:, 0], np.nextafter(lower, np.float32(-np.inf)), lower),
        np.where(upper < intervals[:, 1], np.nextafter(upper, np.float32(np.inf)), upper),
    )


def is_unrounded(*arrays: np.ndarray) -> bool:
    """Whether the numbers are too short to have been rounded on import, as a third is.

    In front of a jump, such a rounding changes the result by a whole step.
    """
    return all((np.ldexp(np.frexp(array)[0], _LONGEST_UNROUNDED) % 1 == 0).all() for array in arrays)


def exact_intervals(network: Network, region: Region, earlier: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Of some rows of the layer that follows the intervals `earlier`, by interval arithmetic in fractions."""
    layer, found = network.layers[len(earlier)], np.tile([-np.inf, np.inf], (len(rows), 1))
    ranges = np.hstack([[region.lower, region.upper], *map(_range, network.layers, earlier)])
    lengths = np.diff(layer.weight.indptr)[rows]
    for place, row in enumerate(rows[lengths.cumsum() <= _MOST_EXACT_TERMS]):
        own = slice(layer.weight.indptr[row], layer.weight.indptr[row + 1])
        weights, ends = layer.weight.data[own], ranges[:, layer.weight.indices[own]]
        for side, chosen in enumerate(np.where(weights > 0, ends, ends[::-1])):
            is_trusted = layer.operator.jumps_within is None or is_unrounded(weights[chosen != 0], layer.bias[[row]])
            if is_trusted and np.isfinite(chosen).all():
                terms = (Fraction(weight) * Fraction(end) for weight, end in zip(weights, chosen, strict=True))
                found[place, side] = _rounded(sum(terms, Fraction(layer.bias[row])), upwards=bool(side))
    return found


def _range(layer: Layer, intervals: np.ndarray) -> np.ndarray:
    ends = np.array(layer.image(*intervals.T))
    return ends if layer.operator.is_piecewise_linear else ends + 4 * ROUNDING * np.abs(ends) * [[-1], [1]]


def _rounded(number: Fraction, upwards: bool) -> float:
    near = float(number)
    is_short = Fraction(near) < number if upwards else Fraction(near) > number
    return float(np.nextafter(near, np.inf if upwards else -np.inf)) if is_short else near
