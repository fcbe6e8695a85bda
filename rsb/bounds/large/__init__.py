"""What the root of a large network needs: folding through convolutions, and bounds on many rows in one pass."""

from .convolving import RUN, Convolving
from .density import forecast_blocks
from .error_norms import ErrorNorms
from .sweeping import Sweeper
