"""What is known of some numbers of a run, on each of some boxes."""

from typing import NamedTuple

import numpy as np

from .precision import Format

Numbers = np.ndarray | float

_COARSEST_GRAIN = 2.0**200  # of zero, which is a multiple of everything


class Enclosure(NamedTuple):
    """Arrays [numbers, boxes]. NaN stands where a run may give an infinity or a NaN, or wrap around."""

    lower: np.ndarray
    upper: np.ndarray
    error: np.ndarray  # the distance from the affine function of the network's variables that stands for the number
    grain: np.ndarray  # a power of two that the number is a multiple of, or 0
    # A runtime may fuse later scalings and additions into the sum that made the number.
    terms: np.ndarray  # of that sum, or 0 if there is none
    gain: np.ndarray  # its positive terms, summed
    loss: np.ndarray  # the magnitudes of its negative terms, summed
    load: np.ndarray  # the magnitudes that its weights multiply, summed

    @property
    def size(self) -> np.ndarray:
        return np.maximum(-self.lower, self.upper)

    @property
    def peak(self) -> np.ndarray:
        """No partial sum is larger, in any order."""
        return np.maximum(self.gain, self.loss)


def settled(lower: np.ndarray, upper: np.ndarray, error: Numbers = 0.0, grain: Numbers = 0.0) -> Enclosure:
    """Of numbers that nothing is fused into."""
    zeros = np.zeros_like(lower)
    gain, loss = np.maximum(upper, 0), np.maximum(-lower, 0)
    return Enclosure(lower, upper, zeros + error, zeros + grain, zeros, gain, loss, zeros)


def grain_of(values: np.ndarray) -> np.ndarray:
    fraction, exponent = np.frexp(values)
    digits = np.ldexp(fraction, 53).astype(np.int64)
    return np.where(digits, np.ldexp((digits & -digits).astype(float), exponent - 53), _COARSEST_GRAIN)


def are_short(values: np.ndarray, bits: int) -> bool:
    """Whether all are multiples of one power of two, within so many bits."""
    return not (np.ldexp(values.astype(float), bits - np.frexp(np.abs(values).max(initial=0))[1]) % 1).any()


def is_power_of_two(values: np.ndarray) -> np.ndarray:
    """Or zero, or the negative of one."""
    return np.abs(np.frexp(values)[0]) <= 0.5


def fits(size: np.ndarray, grain: np.ndarray, kind: Format) -> np.ndarray:
    """Whether the type holds every multiple of the grain up to that size."""
    return (size <= grain * 2.0**kind.bits) & (grain >= kind.tiny)


def flushed(numbers: Enclosure, tiny: float) -> np.ndarray:
    """The most that is lost if subnormal operands are read as zero."""
    is_near = (numbers.lower < tiny) & (numbers.upper > -tiny) & (numbers.grain < tiny)
    return np.minimum(numbers.size, tiny) * is_near


def outward(lower: np.ndarray, upper: np.ndarray, kind: Format) -> tuple[np.ndarray, np.ndarray]:
    """Ends that hold after rounding to this type or a wider one, since rounding keeps order."""
    if kind.dtype is not None:
        least, most = np.array([lower, upper], kind.dtype)
        lower = np.where(least > lower, np.nextafter(least, -np.inf), least).astype(float)
        upper = np.where(most < upper, np.nextafter(most, np.inf), most).astype(float)
    elif kind.unit > 2.0**-24:
        lower, upper = _on_bits(lower, kind.bits, np.floor), _on_bits(upper, kind.bits, np.ceil)
    return with_zero(lower, upper, kind.tiny)


def with_zero(lower: np.ndarray, upper: np.ndarray, tiny: float) -> tuple[np.ndarray, np.ndarray]:
    """Ends that hold however subnormal numbers are rounded or flushed."""
    return np.where(abs(lower) < tiny, -tiny * (lower < 0), lower), np.where(
        abs(upper) < tiny, tiny * (upper > 0), upper
    )


def sum_towards(left: np.ndarray, right: np.ndarray, end: float) -> np.ndarray:
    total = left + right
    return np.where((total - left == right) & (total - right == left), total, np.nextafter(total, end))


def _on_bits(values: np.ndarray, bits: int, rounding: np.ufunc) -> np.ndarray:
    fraction, exponent = np.frexp(values)
    return np.ldexp(rounding(np.ldexp(fraction, bits)), exponent - bits)
