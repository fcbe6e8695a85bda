"""A box of any radius around one input, and what the network must not do there."""

from dataclasses import dataclass

import numpy as np

from rsb.formats import Goal, Property, Region


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    centre: np.ndarray  # float64 [input_size], as the network takes it
    goals: tuple[Goal, ...]
    scale: np.ndarray | float = 1.0  # how far each input moves at a radius of 1
    least: np.ndarray | float = -np.inf  # no input moves beyond these
    most: np.ndarray | float = np.inf

    def within(self, radius: float) -> Property:
        # Ends that are exact in float32 mean the same box to every verifier.
        lower, upper = (
            (self.centre + side * radius * self.scale).clip(self.least, self.most).astype(np.float32).astype(np.float64)
            for side in (-1, 1)
        )
        outputs = self.goals[0].outputs.shape[1]
        return Property(len(lower), outputs, (Region(lower, upper, self.goals),), np.zeros(len(lower), bool))


def around_image(
    pixels: np.ndarray, label: int, classes: int, mean: np.ndarray | float = 0.0, deviation: np.ndarray | float = 1.0
) -> Neighbourhood:
    """The flat pixels move within [0, 1], and the network takes `(pixels - mean) / deviation`."""
    centre, least, most = ((value - mean) / deviation for value in (pixels, 0, 1))
    return Neighbourhood(np.asarray(centre), rival_wins(label, classes), 1 / deviation, least, most)


def rival_wins(label: int, classes: int) -> tuple[Goal, ...]:
    """Another class scores at least as high as the label."""
    unit = np.eye(classes)
    return tuple(_at_most(unit[label] - unit[rival], 0) for rival in range(classes) if rival != label)


def label_changes(outputs: np.ndarray, labels: dict[int, np.ndarray]) -> tuple[Goal, ...]:
    """Some label takes another of its values. The limits lie halfway to those, so that no rounding matters."""
    unit, goals = np.eye(len(outputs)), []
    for place, values in labels.items():
        borders = (values[1:] + values[:-1]) / 2
        goals += [_at_most(unit[place], below) for below in borders[borders < outputs[place]][-1:]]
        goals += [_at_most(-unit[place], -above) for above in borders[borders > outputs[place]][:1]]
    return tuple(goals)


def output_strays(outputs: np.ndarray, tolerance: np.ndarray | float) -> tuple[Goal, ...]:
    """Some output lies `tolerance` or further from its given value."""
    unit, room = np.eye(len(outputs)), np.broadcast_to(tolerance, len(outputs))
    return tuple(
        _at_most(side * unit[place], side * outputs[place] - room[place])
        for place in range(len(outputs))
        for side in (1, -1)
    )


def _at_most(row: np.ndarray, limit: float) -> Goal:
    return Goal(row[None], np.array([limit], float), np.zeros(1, bool))
