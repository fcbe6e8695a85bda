"""Root bounds: the interval of every neuron on a box, and the network with its stable neurons folded out."""

from .batched import BatchedBounds, Forms
from .domains import OutOfDomain, is_unrounded
from .offloading import is_worth_a_batch
from .part_allowances import PartAllowances
from .plain import PlainIntervals
from .relaxation import Relaxation
from .row_bounds import Effort
from .sizes import refuse_if_foreseen_too_large

__all__ = [
    "BatchedBounds",
    "Effort",
    "Forms",
    "OutOfDomain",
    "PartAllowances",
    "PlainIntervals",
    "Relaxation",
    "is_unrounded",
    "is_worth_a_batch",
    "refuse_if_foreseen_too_large",
]
