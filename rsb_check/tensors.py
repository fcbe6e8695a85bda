"""Tensors whose elements are affine functions of the variables, which are the inputs and the neurons' outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from .matrices import compact, error_rate, most_entries, widened
from .rejection import require, require_room
from .rounding import LARGEST, Enclosure, Format, of_addition, of_scaling, of_sums, one_term

_LEAST = 1e-100


@dataclass(frozen=True, eq=False)
class Values:
    """What one operation gives: `weight @ variables + bias`, with all operations since the last neurons merged."""

    weight: csr_array
    bias: np.ndarray
    operands: tuple["Tensor", ...] = ()
    enclose: Callable[..., Enclosure] | None = None  # from a `Format` and the operands' enclosures
    spread: Callable[..., np.ndarray] | None = None  # the operation with all weights made positive
    roundings: int = 0  # that any term has had in the merging
    first: int | None = None  # if they are variables


class Tensor(NamedTuple):
    values: Values
    places: np.ndarray  # among the values, in the tensor's shape; so moving these about moves the elements

    def take(self, positions: np.ndarray) -> "Tensor":
        return Tensor(self.values, self.places.ravel()[positions])

    def positions(self) -> np.ndarray:
        return np.arange(self.places.size).reshape(self.places.shape)

    def affine(self) -> tuple[csr_array, np.ndarray]:
        weight, bias, places = self.values.weight, self.values.bias, self.places.ravel()
        if np.array_equal(places, np.arange(len(bias))):
            return weight, bias
        require_room(np.diff(weight.indptr)[places].sum())
        return weight[places], bias[places]


def _tensor(shape: Sequence[int], values: Values) -> Tensor:
    if values.operands:
        moderate(values.weight.data)
        moderate(values.bias)
    return Tensor(values, np.arange(len(values.bias)).reshape(shape))


def moderate(constants: Any) -> np.ndarray:
    """So that no product of two leaves the normal range of float64."""
    sizes = np.abs(constants := np.asarray(constants, float))
    is_moderate = sizes.max(initial=0) <= LARGEST and not sizes[sizes < _LEAST].any()
    require(is_moderate, "certificates cover only weights of zero, or of a size from 1e-100 to 1e12")
    return constants


def variables(shape: Sequence[int], first: int) -> Tensor:
    require_room(first + (size := prod(shape)))
    weight = csr_array((np.ones(size), first + np.arange(size), np.arange(size + 1)), (size, first + size))
    return _tensor(shape, Values(weight, np.zeros(size), first=first))


def as_tensor(value: Tensor | np.ndarray) -> Tensor:
    if isinstance(value, Tensor):
        return value
    bias = moderate(value).ravel()
    return _tensor(value.shape, Values(csr_array((len(bias), 0)), bias))


def broadcast(tensor: Tensor, other: np.ndarray) -> Tensor:
    require_room(prod(shape := np.broadcast_shapes(tensor.places.shape, other.shape)))
    return Tensor(tensor.values, np.broadcast_to(tensor.places, shape))


def added(left: Tensor, right: Tensor) -> Tensor:
    left, right = broadcast(left, right.places), broadcast(right, left.places)
    (weight, bias), (other, shift) = left.affine(), right.affine()
    is_lossy = bool((weight.nnz and other.nnz) or (bias.any() and shift.any()))
    if other.nnz:
        weight = widened(weight, columns := max(weight.shape[1], other.shape[1])) + widened(other, columns)
    roundings = max(left.values.roundings, right.values.roundings) + is_lossy
    return _tensor(left.places.shape, Values(weight, bias + shift, (left, right), of_addition, np.add, roundings))


def scaled(tensor: Tensor, factors: Any, roundings: int = 1, is_computed: bool = False, divisor: Any = 1.0) -> Tensor:
    """A run rounds each term so many times. Factors that are computed may be off by three roundings here,
    and in a run by a subnormal number over their divisor."""
    tensor = broadcast(tensor, factors := moderate(factors))
    factors, (weight, bias) = np.broadcast_to(factors, tensor.places.shape).ravel(), tensor.affine()
    rounds = is_computed | (np.abs(np.frexp(factors)[0]) > 0.5)  # a power of two is exact

    def enclose(kind: Format, x: Enclosure) -> Enclosure:
        return of_scaling(kind, factors, roundings * rounds, np.broadcast_to(divisor, tensor.places.shape).ravel(), x)

    merged = tensor.values.roundings + int(rounds.any()) + 3 * is_computed
    affine = csr_array(diags_array(factors) @ weight), factors * bias
    return _tensor(tensor.places.shape, Values(*affine, (tensor,), enclose, np.abs(factors).__mul__, merged))


def summed(tensor: Tensor, positions: np.ndarray, factors: Any, is_mean: bool = False) -> Tensor:
    """`(tensor.flat[positions] * factors).sum(axis=-1)`. No position may count twice in one sum."""
    *shape, terms = whole = np.broadcast_shapes(positions.shape, (factors := moderate(factors)).shape)
    require_room(prod(whole))
    data, columns = (np.broadcast_to(array, whole).flatten() for array in (factors, positions.astype(np.int32)))
    starts, source = np.arange(prod(shape) + 1, dtype=np.int32) * terms, tensor.values
    (matrix := csr_array((data, columns, starts), (prod(shape), tensor.places.size))).eliminate_zeros()

    @cache
    def parts() -> list[Any]:
        kinds = np.maximum(matrix.data, 0), np.maximum(-matrix.data, 0), np.ones(matrix.nnz)
        return [compact(csr_array((one, matrix.indices, matrix.indptr), matrix.shape)) for one in kinds]

    def enclose(kind: Format, x: Enclosure) -> Enclosure:
        plus, minus, pattern = parts()
        return of_sums(kind, plus, minus, pattern, 2 if is_mean else int(np.abs(np.frexp(factors)[0]).max() > 0.5), x)

    if source.first is not None and np.bincount(places := tensor.places.ravel()).max() == 1:
        columns = (source.first + places).astype(np.int32)[matrix.indices]
        weight = csr_array((matrix.data, columns, matrix.indptr), (prod(shape), source.weight.shape[1]))
        bias, roundings = np.zeros(prod(shape)), int(is_mean)
    else:
        weight, bias = tensor.affine()
        require_room(most_entries(matrix, weight))
        weight, bias, roundings = matrix @ weight, matrix @ bias, source.roundings + terms + is_mean
    return _tensor(shape, Values(weight, bias, (tensor,), enclose, lambda x: (parts()[0] + parts()[1]) @ x, roundings))


def joined(tensors: Sequence[Tensor]) -> Tensor:
    """All elements, in order, as one vector."""
    weights, biases = zip(*(tensor.affine() for tensor in tensors), strict=True)
    weight = vstack([widened(one, max(other.shape[1] for other in weights)) for one in weights], "csr")

    def enclose(kind: Format, *parts: Enclosure) -> Enclosure:
        return Enclosure(*np.hstack(parts))

    rest = enclose, lambda *parts: np.concatenate(parts), max(tensor.values.roundings for tensor in tensors)
    return _tensor([weight.shape[0]], Values(weight, np.concatenate(biases), tuple(tensors), *rest))


def run_as(tensor: Tensor, enclose: Callable[..., Enclosure], *operands: Tensor) -> Tensor:
    """The same function, which a run computes in another way than it is spelt here."""
    values = *tensor.affine(), (tensor, *operands), lambda kind, _, *own: enclose(kind, *own), lambda mass, *_: mass
    return _tensor(tensor.places.shape, Values(*values, tensor.values.roundings))


class Run:
    """`ranges` is [2, variables]: their least and their greatest values, each known before it is read."""

    def __init__(self, kind: Format | None, ranges: np.ndarray) -> None:
        self._kind, self._ranges = kind, ranges
        self._enclosures: dict[Values, np.ndarray] = {}
        self._masses: dict[Values, np.ndarray] = {}

    def allowance(self, tensor: Tensor) -> np.ndarray:
        """The most that a tensor differs from its merged form. In exact arithmetic only the merging rounds."""
        error = self._enclosure(self._kind, tensor).error if self._kind else np.zeros(tensor.places.size)
        return error + error_rate(tensor.values.roundings) * self._mass(tensor) if tensor.values.roundings else error

    def narrow(self, tensor: Tensor, lower: np.ndarray, upper: np.ndarray) -> None:
        if self._kind:
            (least, most, *_), places = self._enclosures[tensor.values], tensor.places.ravel()
            least[places], most[places] = np.maximum(least[places], lower), np.minimum(most[places], upper)

    def _ends(self, values: Values) -> np.ndarray:
        if values.first is None:
            return np.stack([values.bias, values.bias])
        return self._ranges[:, values.first : values.first + len(values.bias)]

    def _enclosure(self, kind: Format, tensor: Tensor) -> Enclosure:
        if (values := tensor.values) not in self._enclosures:
            operands = (self._enclosure(kind, operand) for operand in values.operands)
            found = values.enclose(kind, *operands) if values.enclose else one_term(*self._ends(values))
            require(found.peak.max() <= LARGEST, "a run's values may pass 1e12, which certificates do not cover")
            self._enclosures[values] = np.array(found)
        return Enclosure(*self._enclosures[values][:, tensor.places.ravel()])

    def _mass(self, tensor: Tensor) -> np.ndarray:
        """The sum of the magnitudes of all terms, before any were merged."""
        if (values := tensor.values) not in self._masses:
            operands = map(self._mass, values.operands)
            mass = values.spread(*operands) if values.spread else abs(self._ends(values)).max(axis=0)
            self._masses[values] = np.maximum(mass, _LEAST * (mass > 0))  # so the next one cannot underflow
        return self._masses[values][tensor.places.ravel()]
