"""Weighted sums, in any order."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from ..convolution import SharedWeights
from .enclosure import Enclosure, fits, flushed, grain_of, settled, with_zero
from .entry import SLACK, Enclosed, Entry
from .linear import widened
from .precision import LEAST, Precision

_DENSE_SHARE = 0.25

Matrix: TypeAlias = np.ndarray | csr_array | SharedWeights


@dataclass(frozen=True, eq=False)
class Sums(Entry):
    """Each addition is off by a unit of a partial sum, and a term that is zero all over the box adds nothing."""

    weight: csr_array | SharedWeights
    precision: Precision
    columns: np.ndarray | None = None  # that the operands go to, if they are not all of the weight's
    is_linear = True

    def enclose(self, *operands: Enclosure) -> Enclosed:
        [x], precision, stored, inner = operands, self.precision, self.precision.stored, self.precision.inner
        size = x.size
        vectors = x.lower, x.upper, np.maximum(x.upper, 0), np.maximum(-x.lower, 0), x.error
        plus, minus = (self._times(part, *vectors) for part in self._parts)
        terms, largest = self._terms(size > 0), size.max(axis=0, initial=0)
        grain = x.grain.min(axis=0, initial=np.inf)
        exact = Enclosure(
            lower=plus[0] - minus[1],
            upper=plus[1] - minus[0],
            error=plus[4] + minus[4] + 0 * largest,  # NaN reaches every row, as it does through a weight of zero
            grain=grain * self._grain if grain.any() else grain,
            terms=terms,
            gain=plus[2] + minus[3],
            loss=plus[3] + minus[2],
            load=terms * largest,
        )
        peak, has_subnormals = exact.peak, self._subnormal is not None
        is_rounded = ~(fits(peak, exact.grain, inner) & (precision.is_certain and not has_subnormals))
        is_rounded |= (grain < stored.tiny) & (terms > 0)
        # Besides the additions there are the products, and the division of a mean.
        rate = inner.unit * (terms + 3) + 2 * precision.doubt
        rate = SLACK * rate * np.exp(rate) * is_rounded
        stray = precision.offset * exact.load + LEAST * self._may_vanish
        floor = (self._steepness * flushed(x, stored.tiny).max(axis=0, initial=0) + 2 * inner.tiny * terms) * is_rounded
        if self._subnormal is not None:
            floor += self._times(self._subnormal, size)[0]
        floor += stray
        total = widened(exact, rate, floor, stray)._replace(
            error=exact.error + rate * peak + floor, grain=exact.grain * ~is_rounded
        )
        lower, upper = with_zero(total.lower, total.upper, LEAST)
        total = total._replace(lower=lower, upper=upper)
        if precision.is_exact:
            return Enclosed(settled(*total[:4]), rate, floor)
        # A mean may add up before it divides.
        return Enclosed(total, rate, floor, (total.peak * (terms if inner.tiny else 1) > inner.largest) | (rate > 0.5))

    def spread(self, *magnitudes: np.ndarray) -> np.ndarray:
        plus, minus = (self._times(part, magnitudes[0])[0] for part in self._parts)
        return plus + minus

    def _times(self, matrix: Matrix, *vectors: np.ndarray) -> list[np.ndarray]:
        given, (count, boxes) = np.hstack(vectors), (self.weight.shape[0], vectors[0].shape[1])
        used = slice(None) if isinstance(matrix, np.ndarray) else np.flatnonzero(given.any(axis=0))
        products, given = np.zeros((count, given.shape[1])), given[:, used]
        if self.columns is not None:
            given, own = np.zeros((self.weight.shape[1], given.shape[1])), given
            given[self.columns] = own
        if given.size:
            products[:, used] = matrix @ given
        return [products[:, first : first + boxes] for first in range(0, products.shape[1], boxes)]

    def _terms(self, is_alive: np.ndarray) -> np.ndarray:
        if isinstance(self._parts[0], np.ndarray) or is_alive.all():
            return np.minimum(self._lengths, is_alive.sum(axis=0))
        return self._times(self._with(np.ones_like(self.weight.data)), is_alive.astype(float))[0]

    def _with(self, data: np.ndarray) -> csr_array | SharedWeights:
        if isinstance(weight := self.weight, SharedWeights):
            return replace(weight, data=data)
        return csr_array((data, weight.indices, weight.indptr), weight.shape)

    @cached_property
    def _parts(self) -> tuple[Matrix, Matrix]:
        """The positive weights, and the magnitudes of the negative ones. An operand may occur twice in a row."""
        weight = self.weight
        plus, minus = (self._with(np.maximum(sign * weight.data, 0)) for sign in (1, -1))
        if isinstance(weight, csr_array) and weight.nnz > _DENSE_SHARE * weight.shape[0] * weight.shape[1]:
            return plus.toarray(), minus.toarray()  # type: ignore[union-attr]
        if isinstance(plus, csr_array) and isinstance(minus, csr_array):
            plus, minus = plus.copy(), minus.copy()  # they share their indices with the weight
            plus.eliminate_zeros()
            minus.eliminate_zeros()
        return plus, minus

    @cached_property
    def _lengths(self) -> np.ndarray:
        if isinstance(weight := self.weight, SharedWeights):
            return np.full((weight.shape[0], 1), float(len(weight.data)))
        return np.diff(weight.indptr)[:, None].astype(float)

    @cached_property
    def _steepness(self) -> np.ndarray:
        return self.spread(np.ones((self.weight.shape[1] if self.columns is None else len(self.columns), 1)))

    @cached_property
    def _subnormal(self) -> csr_array | SharedWeights | None:
        sizes = np.abs(self.weight.data)
        sizes *= sizes < self.precision.stored.tiny
        return self._with(sizes) if sizes.any() else None

    @cached_property
    def _may_vanish(self) -> bool:
        """Whether float64 may lose a whole term."""
        return self._subnormal is not None and bool(((sizes := self._subnormal.data) < LEAST)[sizes > 0].any())

    @cached_property
    def heaviest(self) -> float:
        return float(max(self.weight.data.max(initial=0), -self.weight.data.min(initial=0)))

    @cached_property
    def _grain(self) -> float:
        return float(grain_of(self.weight.data).min(initial=np.inf, where=self.weight.data != 0).clip(max=1))
