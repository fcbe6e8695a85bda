"""Halving a box until every neuron's interval keeps to the domain of its function."""

from collections.abc import Callable

import numpy as np

from rsb.attack import attack, by_replays, extremes
from rsb.bounds import OutOfDomain
from rsb.formats import Case, Layer, Region, Witness, whole_numbers
from rsb.formats.rounding import Hazard
from rsb.support import Deadline

from .problem import Subproblem

FEW_INPUTS = 10  # with no more, halving the box can be a way to a proof
MOST_PARTS = 2000
_MOST_HALVINGS = 24  # of one input, after which float32 holds little between the ends
_MOST_PROBED_INPUTS = 256
_LEAST_INFLUENCE = 0.05  # against the largest, as a product at zero shows none


def in_parts(
    case: Case, deadline: Deadline, analyse: Callable[[Region], Witness | list[Subproblem]]
) -> Witness | list[Subproblem]:
    """A counterexample, or the open roots of parts that cover the box. It is nearly always one part.

    Raises OutOfDomain or Hazard if halving does not help, and the attack finds no counterexample.
    """
    waiting, roots, made, most = [case.region], [], 1, 1 if case.network.is_literal else MOST_PARTS
    while waiting:
        try:
            found = analyse(region := waiting.pop())
        except (OutOfDomain, Hazard) as outside:
            if made == 1 and case.network.rounding and (witness := _where_undefined(case, outside, deadline)):
                return witness
            if made < most and outside.inputs is None and (halves := _halves(case, region, outside)):
                waiting, made = waiting + halves, made + 1
                continue
            if witness := attack(case, case.region.goals, 2, deadline):
                return witness
            if not case.network.rounding and (witness := _where_undefined(case, outside, deadline)):
                return witness  # a branch that is not taken may be the undefined one
            raise
        if isinstance(found, Witness):
            return found
        roots += found
    return roots


def _where_undefined(case: Case, outside: OutOfDomain | Hazard, deadline: Deadline) -> Witness | None:
    """Look for a run that overflows or leaves a domain. If there is one that is safe, no halving will help."""
    witness, outside.inputs = by_replays(case, extremes(case, outside.layer, outside.rows, deadline), deadline)
    return witness


def _halves(case: Case, region: Region, outside: OutOfDomain | Hazard) -> list[Region]:
    """Along the input that moves those neurons most. There are none if the network is undefined in the middle."""
    whole, width = case.region.upper - case.region.lower, region.upper - region.lower
    free = np.flatnonzero(width > whole * 2.0**-_MOST_HALVINGS)
    if not 0 < len(free) <= _MOST_PROBED_INPUTS:
        return []
    middle = region.lower / 2 + region.upper / 2
    points = np.tile(middle, (2 * len(free) + 1, 1))
    points[np.arange(2 * len(free)), np.tile(free, 2)] = np.append(region.lower[free], region.upper[free])
    layer = (*case.network.layers, case.network.output)[outside.layer]
    with np.errstate(all="ignore"):
        z = (layer.weight @ case.network.variables(points)[: layer.weight.shape[1]] + layer.bias[:, None])[outside.rows]
        is_defined = np.isfinite(layer.operator.exact(z[:, -1]) if isinstance(layer, Layer) else z[:, -1]).all()
    if not (is_defined or case.integer[free].any()):
        return []
    moved = np.nan_to_num(np.abs(z - z[:, -1:])).clip(max=1e100).sum(axis=0)[:-1].reshape(2, -1).max(axis=0)
    chosen = free[np.argmax(moved + _LEAST_INFLUENCE * (moved.max() or 1) * width[free] / whole[free])]
    return halves_along(region, chosen, case.integer)


def halves_along(region: Region, chosen: np.intp, integer: np.ndarray) -> list[Region]:
    middle, is_chosen = region.lower / 2 + region.upper / 2, np.arange(len(integer)) == chosen
    middle = np.where(integer, np.floor(middle) + 0.5, middle)
    halves = (
        region.part(np.where(is_chosen, middle, region.lower), region.upper),
        region.part(region.lower, np.where(is_chosen, middle, region.upper)),
    )
    return [whole_numbers(half, integer) for half in halves]
