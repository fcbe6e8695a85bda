"""Tensors whose elements are affine functions of the network's variables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from rsb.support import Deadline

from ..rounding import EXACT, Addition, Constants, Precision, Scaling, Sums, are_short
from .limits import TENSOR_ELEMENTS, WEIGHTS
from .product import multiply
from .recording import is_recording, record, recorder
from .refusal import Refusal

_BITS_THAT_ADD_UP = 44  # in float64, with room for some hundred terms


class Head(NamedTuple):
    operator: Literal["Softmax", "LogSoftmax"]
    precision: Precision
    place: str


@dataclass(frozen=True, eq=False)
class Computed:
    """In row-major order, the elements are `weight @ variables + bias`.

    `weight` may lack the columns of later variables. Tensors share their arrays, so none is changed in place.
    """

    shape: tuple[int, ...]
    weight: csr_array
    bias: np.ndarray
    head: Head | None = None  # the file's tensor is this function of the elements
    slots: np.ndarray | None = None  # of the elements on the tape; None in exact arithmetic, and for a new constant

    @staticmethod
    def variables(shape: tuple[int, ...], first: int, slots: np.ndarray | None) -> "Computed":
        size = math.prod(shape)
        rows = np.arange(size + 1, dtype=np.int32)
        weight = csr_array((np.ones(size), rows[:-1] + first, rows), shape=(size, first + size))
        return Computed(shape, weight, np.zeros(size), slots=slots)

    @property
    def size(self) -> int:
        return len(self.bias)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_constant(self) -> bool:
        """In every run too, which (x + 1000) - x is not."""
        tape = recorder().tape
        return not self.weight.nnz and (self.slots is None or tape is None or tape.is_constant(self.slots))

    def recorded(self) -> np.ndarray:
        """Its slots, which a constant gets now."""
        if self.slots is not None:
            return self.slots
        assert not self.weight.nnz
        return record(Constants(self.bias, recorder().precision), self.size, rounds=False)

    def reading(self, slots: np.ndarray) -> "Computed":
        """The same, but lost to a run wherever one of those slots is."""
        entry = Scaling(np.ones((1, 1)), EXACT)
        return replace(self, slots=record(entry, self.size, self.recorded(), slots, rounds=False))

    def positions(self) -> np.ndarray:
        """Each element's flat index. Moving these about in numpy tells `take` how to move the elements."""
        return np.arange(self.size, dtype=np.int32).reshape(self.shape)

    def reshape(self, shape: Sequence[int]) -> "Computed":
        return replace(self, shape=np.broadcast_to(0, self.size).reshape(shape).shape)

    def take(self, positions: np.ndarray) -> "Computed":
        TENSOR_ELEMENTS.check(positions.size)
        rows = positions.ravel()
        WEIGHTS.check(int(np.diff(self.weight.indptr)[rows].sum()))
        slots = None if self.slots is None else self.slots[rows]
        return Computed(positions.shape, self.weight[rows], self.bias[rows], slots=slots)

    def broadcast_to(self, shape: tuple[int, ...]) -> "Computed":
        TENSOR_ELEMENTS.check_shape(shape)
        if math.prod(shape) == self.size:
            return self.reshape(shape)
        return self.take(np.broadcast_to(self.positions(), shape))

    def widened(self, columns: int) -> csr_array:
        return csr_array((self.weight.data, self.weight.indices, self.weight.indptr), shape=(self.size, columns))

    def __add__(self, other: "Value | float") -> "Computed":
        if not isinstance(other, Computed):
            tensor, terms = self._align(other)
            constant = Computed(tensor.shape, csr_array((tensor.size, 0)), terms) if is_recording() else tensor
            return Computed(tensor.shape, tensor.weight, tensor.bias + terms, slots=_added(tensor, constant))
        shape = np.broadcast_shapes(self.shape, other.shape)
        left, right = self.broadcast_to(shape), other.broadcast_to(shape)
        WEIGHTS.check(left.weight.nnz + right.weight.nnz)
        columns = max(left.weight.shape[1], right.weight.shape[1])
        weight = left.widened(columns) + right.widened(columns)
        return Computed(shape, weight, left.bias + right.bias, slots=_added(left, right))

    def __mul__(self, other: np.ndarray | float) -> "Computed":
        tensor, factors = self._align(other)
        weight = tensor.weight.copy()
        weight.data *= np.repeat(factors, np.diff(weight.indptr))
        weight.eliminate_zeros()
        slots = _scaled(tensor.recorded(), factors) if is_recording() else None
        return Computed(tensor.shape, weight, tensor.bias * factors, slots=slots)

    def __neg__(self) -> "Computed":
        return self * -1.0

    def __sub__(self, other: "Value | float") -> "Computed":
        return self + -(other if isinstance(other, Computed) else as_weights(other))

    def weighted_sums(self, positions: np.ndarray, factors: np.ndarray | float, deadline: Deadline) -> "Computed":
        """`(self.flat[positions] * factors).sum(axis=-1)`, with the two arguments broadcast."""
        *shape, terms = np.broadcast_shapes(positions.shape, np.shape(factors))
        TENSOR_ELEMENTS.check_shape(shape)
        WEIGHTS.check_shape((*shape, terms))
        size = math.prod(shape)
        data, columns = np.empty((*shape, terms)), np.empty((*shape, terms), np.int32)
        data[...], columns[...] = as_weights(factors), positions
        starts = np.arange(size + 1, dtype=np.int32) * terms
        matrix = csr_array((data.ravel(), columns.ravel(), starts), shape=(size, self.size))
        whole = matrix.copy() if recorder().precision.offset else matrix  # a run may not have zero for such a zero
        matrix.eliminate_zeros()
        slots = _summed(self.recorded(), whole) if is_recording() else None
        return Computed(tuple(shape), multiply(matrix, self.weight, deadline), matrix @ self.bias, slots=slots)

    def _align(self, constant: np.ndarray | float) -> "tuple[Computed, np.ndarray]":
        tensor = self.broadcast_to(np.broadcast_shapes(self.shape, np.shape(constant)))
        return tensor, np.broadcast_to(as_weights(constant), tensor.shape).ravel()


@dataclass(frozen=True, eq=False)
class Masked(Computed):
    """Scores of which some stand for minus infinity. Only steps that `may_mask` make them."""

    is_hidden: np.ndarray = field(kw_only=True)  # flat
    scale: float = field(default=1.0, kw_only=True)  # the least that they have been multiplied by since

    def take(self, positions: np.ndarray) -> "Masked":
        taken = super().take(positions)
        is_hidden = self.is_hidden[positions.ravel()]
        return replace(
            self, shape=taken.shape, weight=taken.weight, bias=taken.bias, slots=taken.slots, is_hidden=is_hidden
        )

    def shown(self) -> Computed:
        return Computed(self.shape, self.weight, self.bias, slots=self.slots)

    def shown_among(self, groups: np.ndarray) -> np.ndarray:
        """For positions with a group along the last axis."""
        if (is_hidden := self.is_hidden[groups]).all(axis=-1).any():
            raise Refusal("a mask hides all of the scores in a row")
        return ~is_hidden


Value = Computed | np.ndarray


def _added(left: Computed, right: Computed) -> np.ndarray | None:
    if not is_recording():
        return None
    precision, total = recorder().precision, left.bias + right.bias
    if right.slots is None and precision.is_certain and not right.bias.any():
        return left.slots
    share = total - left.bias
    residual = np.abs((left.bias - (total - share)) + (right.bias - share))[:, None]
    slots, is_lossy = (left.recorded(), right.recorded()), _is_lossy(left, right)
    entry = Addition(precision, residual if residual.any() else 0.0, is_lossy)
    return record(entry, left.size, *slots, rounds=not precision.is_exact or is_lossy or bool(residual.any()))


def _is_lossy(left: Computed, right: Computed) -> bool:
    """Whether float64 rounds the sum of their weights. Where a run rounds them too, that is the far larger error."""
    tape, precision, _ = recorder()
    if not (tape and precision.is_exact and left.weight.nnz and right.weight.nnz):
        return False
    if tape.is_rounded(left.recorded()) and tape.is_rounded(right.recorded()):
        return False
    one, other = (tensor.widened(max(left.weight.shape[1], right.weight.shape[1])) for tensor in (left, right))
    return bool((one + other - one != other).nnz or (one + other - other != one).nnz)


def _rounds(weights: np.ndarray) -> bool:
    """Where a run does not, the importer may, as in the differences between the rows of a table."""
    return not (recorder().precision.is_exact and are_short(weights, _BITS_THAT_ADD_UP))


def _scaled(slots: np.ndarray, factors: np.ndarray, *unread: np.ndarray) -> np.ndarray:
    tape, precision, _ = recorder()
    if precision.is_certain and not unread and (factors == 1).all():
        return slots
    assert tape
    heaviest = float(np.abs(factors).max(initial=0)) * (1 if unread else tape.heaviest(slots))
    return record(Scaling(factors[:, None], precision, heaviest), len(slots), slots, *unread, rounds=_rounds(factors))


def _summed(slots: np.ndarray, matrix: csr_array) -> np.ndarray:
    lengths = np.diff(matrix.indptr)
    if lengths.max(initial=0) > 1 or not matrix.nnz:
        return record(Sums(matrix, recorder().precision), len(lengths), slots, rounds=_rounds(matrix.data))
    only = np.minimum(matrix.indptr[:-1], matrix.nnz - 1)  # such sums may well be exact
    return _scaled(slots[matrix.indices[only]], matrix.data[only] * lengths, slots)


def as_weights(constant: np.ndarray | float) -> np.ndarray:
    weights = np.asarray(constant, np.float64)
    if not np.isfinite(weights).all():
        raise Refusal("a weight is not finite")
    return weights


def as_computed(value: Value) -> Computed:
    if isinstance(value, Computed):
        return value
    TENSOR_ELEMENTS.check(value.size)
    return Computed(value.shape, csr_array((value.size, 0)), as_weights(value).ravel())


def join_flat(values: Sequence[Value]) -> Computed:
    """All of the elements, in order, as one vector."""
    size = sum(value.size for value in values)
    TENSOR_ELEMENTS.check(size)
    tensors = [as_computed(value) for value in values]
    if len(tensors) == 1:
        return tensors[0].reshape((size,))
    WEIGHTS.check(sum(tensor.weight.nnz for tensor in tensors))
    columns = max(tensor.weight.shape[1] for tensor in tensors)
    weight = vstack([tensor.widened(columns) for tensor in tensors], format="csr")
    slots = np.concatenate([tensor.recorded() for tensor in tensors]) if is_recording() else None
    return Computed((size,), weight, np.concatenate([tensor.bias for tensor in tensors]), slots=slots)


def stack(values: Sequence[Value]) -> Computed:
    """Tensors of one shape, along a new first axis."""
    return join_flat(values).reshape((len(values), *values[0].shape))
