"""Root bounds: the interval of every neuron on a box, and the network with its stable neurons folded out."""

from .batched import BatchedBounds, Forms
from .domains import OutOfDomain, is_unrounded
from .expressions import ROUNDING
from .offloading import least_batch
from .part_allowances import PartAllowances, has_part_allowances, part_allowances, write_errors
from .plain import PlainIntervals
from .relaxation import Relaxation
from .row_bounds import Effort
from .sizes import refuse_if_foreseen_too_large
