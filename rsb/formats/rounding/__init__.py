"""How far a run of the file can stray from the imported network.

The importer records each sum, scaling and function of the file on a `Tape`. On a box, `Allowances` goes through that
tape beside the bounds, and gives each row of each layer the most that rounding can add to it.
"""

from .allowances import Allowances, Hazard
from .drift import Drift
from .enclosure import are_short
from .entry import Entry
from .functions import TOLERANCES, Doubt, doubt_of_logarithms, doubt_of_shares
from .linear import Addition, Constants, MovedFactor, Scaling
from .nonlinear import Approximation, Clipped, InAnyOrder, Index, Inputs, Multiples, Neurons, Normalised, Stored, Within
from .precision import BFLOAT16, EXACT, WIDEST_WHOLE, Format, Precision, is_bfloat16, precision_of
from .sums import Sums
from .tape import Tape
