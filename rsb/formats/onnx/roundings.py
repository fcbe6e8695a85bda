"""What an operator says of its rounding, besides its sums. In exact arithmetic these all return the tensor as it is."""

from dataclasses import replace
from typing import Literal

import numpy as np

from ..rounding import TOLERANCES, Approximation, Doubt, Entry, Index, Precision, Stored, Within
from .recording import is_recording, is_rounding, record, recorder
from .tensor import Computed, Value, as_computed


def through(entry: Entry, tensor: Computed, *others: Value, rounds: bool = True) -> Computed:
    """The same affine function, after a step on the tape. The other operands are broadcast."""
    if not is_recording():
        return tensor
    operands = (np.broadcast_to(as_computed(one).recorded().reshape(one.shape), tensor.shape) for one in others)
    return replace(tensor, slots=record(entry, tensor.size, tensor.recorded(), *map(np.ravel, operands), rounds=rounds))


def stored(tensor: Computed, precision: Precision) -> Computed:
    return through(Stored(precision.stored), tensor)


def as_product(tensor: Computed) -> Computed:
    return through(Stored(recorder().precision.inner, is_term=True), tensor) if is_rounding() else tensor


def approximate(tensor: Computed, doubt: Doubt, precision: Precision) -> Computed:
    return through(Approximation(precision.stored, *doubt), tensor)


def by_a_library(results: Computed, function: str, arguments: Computed) -> Computed:
    if function == "square":
        return as_product(results)
    if not is_rounding() or function not in TOLERANCES:
        return results
    inner, (absolute, relative, per_argument) = recorder().precision.inner, TOLERANCES[function]
    entry = Approximation(inner, inner.unit * relative, inner.unit * absolute, inner.unit * per_argument)
    return through(entry, results, arguments)


def below_overflow(results: Computed, exponents: Computed) -> Computed:
    """For a function that a runtime computes by way of the exponential."""
    inner = recorder().precision.inner
    return through(Approximation(inner, 0.0, largest_argument=float(np.log(inner.largest)) - 0.01), results, exponents)


def known_as(tensor: Computed, function: Literal["maximum", "magnitude", "either"], *operands: Value) -> Computed:
    return through(Within(function), tensor, *operands, rounds=False)


def unless_lost(results: Computed, scores: Computed) -> Computed:
    """No mask hides a NaN."""
    return results.reading(scores.recorded()) if is_recording() else results


def naming_a_place(results: Computed, indices: Computed, length: int) -> Computed:
    """Results that a run gives only if every index lies in range."""
    if not is_recording():
        return results
    return results.reading(through(Index(length), indices).recorded())
