"""What the rounding of a run adds to each layer on one box."""

from fractions import Fraction
from functools import cached_property

import numpy as np

from rsb.formats import Affine, Goal, Layer, Network, Region
from rsb.formats.rounding import Allowances, Hazard, Normalised
from rsb.support import InputError

_CLEARLY = 1e-12  # relative, and well above float64 rounding
_FOR_A_CHECKER = 1e-30  # which allows more crudely for subnormal numbers
_MOST_FOR_A_CHECKER = 1e11  # its own limit is ten times that, by enclosures that may be wider


class Run:
    """In exact arithmetic it knows nothing, and adds nothing."""

    def __init__(self, network: Network, region: Region) -> None:
        self._region, self._is_literal, self._source = region, network.is_literal, network.source
        self.allowances = network.rounding.on(region.lower, region.upper) if network.rounding else None
        self.is_exact = True  # nothing so far is rounded
        self.own: list[np.ndarray] = []  # the allowance of each layer so far, and last of the outputs
        self._ends = np.zeros((0, 2))

    def of(self, affine: Affine) -> tuple[np.ndarray, np.ndarray]:
        """For the next layer, or else the outputs: intervals [rows, 2] that hold in any run, and the allowances."""
        if self.allowances is None:
            self._ends, allowance = np.tile([-np.inf, np.inf], (len(affine.bias), 1)), np.zeros(len(affine.bias))
        else:
            assert affine.slots is not None
            rounded = self.allowances.of(affine.slots, affine.lines if isinstance(affine, Layer) else ())
            self._ends, allowance = np.hstack(rounded[:2]), rounded.allowance[:, 0]
            if len(lost := np.flatnonzero(np.isnan(allowance))):
                raise Hazard(self.allowances.cause(affine.slots[lost]), len(self.own), lost)
            self.is_exact &= not allowance.any()
        if self._is_literal and self.allowances and not isinstance(affine, Layer):
            self._refuse_large_values(self.allowances)
        if self._is_literal:  # no rule of a certificate gives those ends
            self._ends, allowance = (
                np.tile([-np.inf, np.inf], (len(allowance), 1)),
                allowance + _FOR_A_CHECKER * (allowance > 0),
            )
        self.own.append(allowance)
        return self._ends, allowance

    def _refuse_large_values(self, allowances: Allowances) -> None:
        for line in map(allowances.tape.lines.__getitem__, allowances.roundings):
            if allowances.at(line.slots).peak.max(initial=0) > _MOST_FOR_A_CHECKER:
                cause = f"a value of {line.place} may pass {_MOST_FOR_A_CHECKER:g}, which certificates do not cover"
                raise InputError(f"{self._source}: {cause}")

    def narrow(self, layer: Layer, intervals: np.ndarray) -> None:
        if self.allowances and layer.slots is not None:
            self.allowances.narrow(layer.slots, layer.lines, intervals[:, :1], intervals[:, 1:])

    @cached_property
    def has_norms(self) -> bool:
        """The allowance of a norm grows without bound as its variance nears zero, as it does on a wide box."""
        return self.allowances is not None and any(
            type(line.entry) is Normalised for line in self.allowances.tape.lines
        )

    def is_sharper_than(self, other: "Run") -> bool:
        """Whether some layer's allowances are less than half of those on the other's box."""
        return any(2 * own.sum() < others.sum() for own, others in zip(self.own, other.own, strict=True))

    def name_of(self, layer: Layer) -> str:
        if not (self.allowances and layer.lines):
            return layer.activation
        return (
            f"{layer.activation} in {' or '.join(self.allowances.tape.lines[line].place for line in layer.lines[:3])}"
        )

    def excludes(self, goal: Goal) -> bool:
        """Whether some row fails on the outputs' ends. Rounding keeps order, so those are often met exactly."""
        if self.allowances is None:
            return False
        rows, ends = goal.outputs, self._ends
        if goal.inputs is not None:
            rows = np.hstack([rows, goal.inputs])
            ends = np.vstack([ends, np.column_stack([self._region.lower, self._region.upper])])
        worst = np.where(rows > 0, ends[:, 0], ends[:, 1])
        with np.errstate(all="ignore"):
            near = (rows * worst).sum(axis=1) + _CLEARLY * np.abs(rows * worst).sum(axis=1) >= goal.limits
        for row in np.flatnonzero(near):
            least = sum(Fraction(rows[row, at]) * Fraction(worst[row, at]) for at in np.flatnonzero(rows[row]))
            if least > (limit := Fraction(goal.limits[row])) or (goal.strict[row] and least == limit):
                return True
        return False
