"""The search for counterexamples by projected gradient descent."""

from .landscape import Gait, Landscape
from .levels import attack
from .replays import by_replays, extremes
