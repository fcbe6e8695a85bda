"""The property that a classifier keeps an image's label under small changes to its pixels."""

from dataclasses import dataclass

import numpy as np

from rsb.formats import Goal, Property, Region


@dataclass(frozen=True, eq=False)
class Robustness:
    """An image and its label. The network's inputs are `(pixels - mean) / deviation`."""

    pixels: np.ndarray  # float64 [input_size] in [0, 1], in the order of the network's inputs
    label: int
    classes: int
    mean: np.ndarray | float = 0.0  # one value, or [input_size]
    deviation: np.ndarray | float = 1.0

    def within(self, radius: float) -> Property:
        """Unsafe: another class scores at least as high, with each pixel moved by at most `radius` inside [0, 1]."""
        lower, upper = (self._inputs(self.pixels + change) for change in (-radius, radius))
        unit = np.eye(self.classes)
        goals = tuple(
            Goal(unit[[self.label]] - unit[[rival]], np.zeros(1), np.zeros(1, bool))
            for rival in range(self.classes)
            if rival != self.label
        )
        return Property(len(lower), self.classes, (Region(lower, upper, goals),), np.zeros(len(lower), bool))

    def _inputs(self, pixels: np.ndarray) -> np.ndarray:
        # Ends that are exact in float32 mean the same box to every verifier.
        return ((pixels.clip(0, 1) - self.mean) / self.deviation).astype(np.float32).astype(np.float64)
