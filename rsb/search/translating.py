"""Between the ids and moves of a strategy, and the variables and requests of compiled code."""

from typing import Any

import numpy as np

from rsb.bounds import Relaxation

from . import engine
from .engine import Request
from .moves import Attack, Attempt, Cut, IllegalMove, Move, Optimise, Propagate, Rebound, Split, Tighten


def requested(relaxation: Relaxation, request: Request) -> Move:
    """The move that compiled code asks for."""
    kind, size, iterations = request.kind, request.size, request.iterations
    if kind == engine.SPLIT:
        return Split(relaxation.id_of.item(request.variable), None, iterations)
    if kind == engine.TIGHTEN:
        return Tighten(relaxation.id_of[request.wanted], iterations)
    if kind == engine.CUT:
        return Cut(size, iterations)
    if kind == engine.OPTIMISE:
        return Optimise(iterations)
    if kind == engine.REBOUND:
        return Rebound(size, iterations)
    return Propagate() if kind == engine.PROPAGATE else Attempt(size) if kind == engine.ATTEMPT else Attack(size)


def variables_of(relaxation: Relaxation, ids: Any) -> np.ndarray:
    """The folded variables of some inputs and neurons, in order."""
    try:
        ids = np.asarray(ids).ravel()
    except ValueError:
        raise IllegalMove("ids must be a list of whole numbers") from None
    table = relaxation.variable_of
    if not len(ids):
        return np.zeros(0, table.dtype)
    if ids.dtype.kind not in "iu":
        raise IllegalMove(f"ids must be whole numbers, not {ids.dtype}")
    variables = table.take(ids, mode="clip")
    if variables.min() < 0 or ids.min() < 0 or ids.max() >= len(table):  # `take` wraps the largest ids around
        is_unknown = (variables < 0) | (ids < 0) | (ids >= len(table))
        raise IllegalMove(f"{ids[is_unknown][0]} is no free input and no unstable neuron")
    return np.sort(variables)
