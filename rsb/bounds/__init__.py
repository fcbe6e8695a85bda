"""Root bounds: the interval of every neuron on a box, and the network with its stable neurons folded out."""

from .relaxation import Effort, Relaxation

__all__ = ["Effort", "Relaxation"]
