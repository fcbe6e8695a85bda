"""Interval propagation from the goal, in float64, and the scores that choose a split where it does the proving."""

from .fixpoint import propagate
from .jeroslow_wang import held_neurons, most_pressed
from .ranges import ranges_of
