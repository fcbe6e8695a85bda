"""Working memory for the kernels, which allocate nothing themselves."""

import threading
from typing import NamedTuple

import numpy as np

from rsb.compiled import METER, WIDTH, Workspace, aligned_zeros, borrow, inlined

from .dual import OPTIMISER_FIELDS


class Scratch(NamedTuple):
    state: np.ndarray  # float32: a state to work on
    optimiser: np.ndarray  # float32
    exact: np.ndarray  # float64 [variables]
    meter: np.ndarray


_per_thread = threading.local()


def scratch_for(state_size: int) -> Scratch:
    """This thread's working memory. It carries nothing from one call to the next."""
    scratch = getattr(_per_thread, "scratch", None)
    if scratch is None or len(scratch.state) < state_size:
        optimiser = aligned_zeros(OPTIMISER_FIELDS * state_size + WIDTH)
        exact = aligned_zeros(state_size, float)
        scratch = _per_thread.scratch = Scratch(aligned_zeros(state_size), optimiser, exact, METER.counts)
    return scratch


@inlined
def borrowed_scratch(space: Workspace, size: int) -> Scratch:
    """The same for compiled code."""
    optimiser = borrow(space, OPTIMISER_FIELDS * size + WIDTH, np.float32)
    return Scratch(borrow(space, size, np.float32), optimiser, borrow(space, size, np.float64), space.meter)
