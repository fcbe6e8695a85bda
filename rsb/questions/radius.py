"""The largest radius within which a classifier keeps an input's class."""

import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rsb.formats import Arithmetic, Case, Witness
from rsb.formats.onnx import Shape
from rsb.search import Result, Strategy
from rsb.support import Deadline

from ..from_torch import Model, as_array
from .arguments import size, whole
from .bisection import Bracket, narrowed
from .classifier import Classifier, Clip, reading_with
from .verifier import Verifier

_FIRST_SHARE = 1 / 16  # of the inputs' size
_HALVINGS = 20


def safe_radius(
    network: Model,
    point: ArrayLike,
    label: int | None = None,
    *,
    norm: float | str = "inf",
    tolerance: float = 1e-3,
    mean: ArrayLike = 0.0,
    deviation: ArrayLike = 1.0,
    scale: ArrayLike | None = None,
    clip: Clip = None,
    classes: Sequence[Any] | None = None,
    threshold: float | None = None,
    timeout: float | None = 60,
    max_work: float | None = None,
    strategy: str | Path | Strategy | None = None,
    threads: int | None = None,
    arithmetic: Arithmetic = "rounded",
    shape: Shape | None = None,
    quiet: bool = False,
) -> Bracket:
    """Bracket the distance from one input to the nearest that gets another class.

    The ball of the radius `proved` keeps the class, unless that radius is 0, and `witness` lies at the distance
    `witnessed`. Both ends are 0 for a misclassified input. The other arguments are those of `certified_accuracy`.

    Args:
        point: One input, with or without its batch axis.
        label: Its class. By default the one that the network gives it.
        tolerance: Stop once the ends are so close.
        timeout: The limit in seconds for all searches together. The bracket is then wider, and still true.
    """
    verifier, values = Verifier(strategy, timeout, max_work, threads, arithmetic), as_array("point", point)
    data = values if values.ndim in (2, 4) and len(values) == 1 else values[None]  # a grey image has one channel
    labels: Any = None if label is None else as_array("label", label).reshape(1, -1)
    reading = reading_with(mean, deviation, scale, threshold)
    classifier = Classifier(network, data, labels, reading, norm, clip, classes, shape, verifier, values.shape)
    return radius_of(classifier, verifier, 0, tolerance, quiet)


def radius_of(classifier: Classifier, verifier: Verifier, row: int, tolerance: float, quiet: bool = False) -> Bracket:
    row, tolerance = whole(f"{classifier.path}: --row", row, 0, len(classifier) - 1), size("tolerance", tolerance)
    if not quiet:
        print(classifier.summary, file=sys.stderr)
    if mistake := classifier.mistake_at(row):
        return Bracket(0.0, 0.0, mistake)
    network, balls, goals = classifier.network, classifier.around(row), classifier.goals_at(row)
    deadline, covering = Deadline(verifier.timeout), balls.covering_radius()

    def search(radius: float, work: float) -> Result:
        return verifier.search(network, balls.region(radius, goals), deadline, work, verifier.threads)

    def nearest(witness: Witness) -> tuple[float, Witness]:
        """On the line from the centre. An attack goes on to the edge of its ball, well past the change of class."""
        case = Case(network, balls.region(balls.distance(witness.inputs), goals), np.zeros(network.input_size, bool))
        way, low, high, found = witness.inputs - balls.centre, 0.0, 1.0, [witness]
        for _ in range(_HALVINGS):
            nearer = case.replay(balls.centre + (share := (low + high) / 2) * way)
            low, high = (low, share) if nearer else (share, high)
            found += [nearer] if nearer else []
        return min(((balls.distance(one.inputs), one) for one in found), key=lambda pair: pair[0])

    step = _FIRST_SHARE * max(balls.distance(np.zeros_like(balls.centre)), 1.0)
    bracket = narrowed(Bracket(0.0, math.inf), search, nearest, step, tolerance, deadline, verifier.max_work)
    return replace(bracket, proved=math.inf, reason=None) if bracket.proved >= covering else bracket
