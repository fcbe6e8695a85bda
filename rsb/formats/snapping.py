"""Points that meet equalities between inputs exactly, which rounding to the input type almost never does."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy  # loads `linalg`, which is slow to import, on first use

from rsb.compiled import PRODUCT, spend

from .input_rows import equalities, is_input_row
from .property import Goal, Region

_PROJECTIONS = 12
_BITS = (20, 16, 12, 10, 8, 6, 5, 4, 3, 2, 1, 0)  # of each grid, below the largest input
_TRIES = 32  # on each grid; with a coefficient such as 3, only some of its points have a partner


class Snapper:
    """For one goal that has equalities."""

    def __init__(
        self, goal: Goal, region: Region, integer: np.ndarray, rounded: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        assert goal.inputs is not None
        self.goal, self._lower, self._upper = goal, region.lower, region.upper
        self._integer, self._rounded = integer, rounded
        own, equal = is_input_row(goal), equalities(goal)
        self._rows, self._limits = goal.inputs[own], goal.limits[own]
        self._equal, self._targets = goal.inputs[equal], goal.limits[equal]
        is_free = region.lower < region.upper
        self._inverse = np.linalg.pinv(self._equal * is_free)
        self._rank = int(np.linalg.matrix_rank(self._equal * is_free))

    def projected(self, point: np.ndarray) -> np.ndarray:
        """A point nearby that meets the input rows but for rounding, if a few steps find one."""
        for _ in range(_PROJECTIONS):
            spend(PRODUCT, self._rows.size)
            point = np.clip(point + self._inverse @ (self._targets - self._equal @ point), self._lower, self._upper)
            excess = self._rows @ point - self._limits
            row = self._rows[excess.argmax()]
            if excess.max() <= 1e-9 * (np.abs(row) @ np.abs(point)):
                break
            point = point - row * excess.max() / (row @ row)
        return np.clip(point, self._lower, self._upper)

    def snapped(self, point: np.ndarray) -> Iterator[np.ndarray]:
        """At most one point of each dyadic grid, the finest first. Some inputs are solved for, given the others."""
        # Those with most room are solved for, so that they stay in the box.
        room = np.minimum(point - self._lower, self._upper - point) + 1e-3 * (self._upper - self._lower)
        weighted = self._equal * room * np.where(self._integer, 1e-6, 1)
        solved = scipy.linalg.qr(weighted, mode="r", pivoting=True)[1][: self._rank]
        inverse, is_named = np.linalg.pinv(self._equal[:, solved]), self._equal.any(axis=0)
        shifts = np.random.default_rng(0).integers(-2, 3, (_TRIES, len(point))) * (np.arange(_TRIES) > 0)[:, None]
        top = np.frexp(np.abs(point[is_named]).max())[1]
        for bits in _BITS:
            spend(PRODUCT, _TRIES * self._rows.size // 4)
            step = np.where(self._integer, 1, np.ldexp(1.0, top - bits))
            least, most = np.ceil(self._lower / step), np.floor(self._upper / step)
            gridded = step * np.clip(np.rint(point / step) + shifts * is_named, least, most)
            points = self._rounded(np.where((is_named | self._integer) & (least <= most), gridded, point))
            points[:, solved] = 0
            points[:, solved] = (self._targets - points @ self._equal.T) @ inverse.T
            points[np.abs(points) < 1e-12 * step] = 0
            points = self._rounded(points)
            fits = (points @ self._rows.T <= self._limits).all(axis=1)
            fits &= ((self._lower <= points) & (points <= self._upper))[:, solved].all(axis=1)
            fits &= (points[:, self._integer] % 1 == 0).all(axis=1)
            if fits.any():
                yield points[fits.argmax()]
