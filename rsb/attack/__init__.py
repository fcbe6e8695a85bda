"""The search for counterexamples by projected gradient descent."""

from .landscape import Gait, Landscape
from .levels import attack

__all__ = ["Gait", "Landscape", "attack"]
