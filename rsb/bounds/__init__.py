"""Root bounds: the interval of every neuron on a box, and the network with its stable neurons folded out."""

from .plain import PlainIntervals
from .relaxation import Effort, Relaxation

__all__ = ["Effort", "PlainIntervals", "Relaxation"]
