"""From an agent's action to the row of the observation that is split."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rsb.support import InputError


def admissible(action: Any, actions: int, candidates: int) -> int:
    """A masked action plays the first candidate: env checkers and unmasked agents take such actions."""
    if not (np.ndim(action) == 0 and np.asarray(action).dtype.kind in "iu" and 0 <= action < actions):
        raise InputError(f"an action is a whole number from 0 to {actions - 1}, not {action!r:.60}")
    return int(action) if action < candidates else 0


def weighted_action(omega: np.ndarray, weights: Any) -> int:
    if np.shape(weights) != omega.shape or not np.isfinite(weights := np.asarray(weights)).all():
        raise InputError(f"an action is a vector of {len(omega)} finite weights")
    return int(np.where(omega > 0, omega * weights, -np.inf).argmax())


def holds_omega(observation: Any) -> bool:
    """A wrapper may have flattened the observation, or dropped this entry."""
    return isinstance(observation, Mapping) and "omega" in observation
