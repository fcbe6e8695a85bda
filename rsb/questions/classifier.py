"""A classifier together with a user's data, of which every row counts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import ModelProto

from rsb.formats import Network, Witness
from rsb.formats.onnx import Shape
from rsb.formats.queries import Source
from rsb.instances import (
    Dataset,
    Labels,
    Reading,
    Rows,
    checked_numbers,
    classification_of,
    digest,
    external_weights_digest,
    read_data,
    threshold_of,
)
from rsb.support import InputError, one_line

from ..from_torch import Model, as_array, as_source, inputs_and_labels
from .arguments import numbers, order_of
from .balls import Balls
from .classes import check_one_decision, marked
from .verifier import Verifier

Clip = tuple[float, float] | bool | None

_IN_MEMORY = Path("the data")


class Classifier:
    """Reads and checks everything, so that bad input is refused before any search."""

    def __init__(
        self, model: Model, data: Any, labels: Any, reading: Reading, norm: float | str, clip: Clip,
        classes: Sequence[Any] | None, shape: Shape | None, verifier: Verifier, seen: Sequence[int] = (),
    ) -> None:  # fmt: skip
        @cache
        def imported(seen: Sequence[int] = ()) -> tuple[Source, Network]:
            return (source := as_source(model, shape, seen)), verifier.read(source, shape, seen)

        self.order = order_of(norm)
        dataset = _dataset(data, labels, reading, lambda: imported()[1])
        is_imported = imported.cache_info().currsize  # a table has asked for it
        self._source, network = imported() if is_imported else imported(seen or dataset.values[:1].shape)
        if whole := [port for port in network.inputs if port.is_whole]:
            raise InputError(f"{network.source}: input {whole[0].name!r} has the type {whole[0].dtype}, not a float")
        check_one_decision(network)
        self.network, self.path, self._rows = network, dataset.path, Rows(dataset, network, reading, guesses=False)
        self._dataset, every = dataset, np.arange(len(self._rows.stored))
        self._mean, self._deviation = self._rows.normalisation(every)
        self._scale = self._rows.layout.spread("--scale", reading.scale or (1.0,))
        if not self._scale.any():
            raise InputError("--scale is 0 for every input, so none may move")
        self._ends = self._clip_of(clip)
        self.labels = self._rows.labels(every)
        self._outputs = np.array([network.replay(self._inputs(row)) for row in every.tolist()])
        self._threshold = threshold_of(network, self._outputs, reading.threshold)
        marks = self.labels and marked(self.labels, classes, network, self._source)
        self._task = classification_of(network, self._outputs, marks, self._threshold)
        self.goals_at = self._task.goals_at
        self.summary = one_line(f"{self._reading_in_words(reading)}; {self._task.summary}")

    def __len__(self) -> int:
        return len(self._outputs)

    def around(self, row: int) -> Balls:
        least, most = ((end - self._mean) / self._deviation for end in self._ends)
        scale, shift = self._scale / self._deviation, np.abs(self._mean) / self._deviation
        return Balls(self._centre(row), self.order, scale, least, most, shift)

    def mistake_at(self, row: int) -> Witness | None:
        """The row itself, if the network gets it wrong or has a tie."""
        inputs, outputs = self._inputs(row), self._outputs[row]
        if np.isnan(outputs).any() or not np.isfinite(inputs).all():
            raise InputError(f"{self.path}: the network's inputs or outputs overflow or are undefined on row {row}")
        is_right = self._task.is_usable[row] and not any(goal.is_met(inputs, outputs) for goal in self.goals_at(row))
        return None if is_right else Witness(inputs, outputs)

    def label_of(self, row: int) -> str:
        assert self.labels
        values = self.labels.values[row]
        value = values.argmax() if len(values) > 1 else values[0]
        return one_line(int(value) if values.dtype.kind in "biuf" and value == int(value) else value)

    def identity(self) -> dict[str, str]:
        """All that a verdict depends on, but the radius."""
        source, stored = self._source, self._rows.stored
        if isinstance(source, ModelProto):
            network = source.SerializeToString(deterministic=True)
        else:
            network = Path(source).read_bytes() + external_weights_digest(Path(source))
        shapes = [port.shape for port in self.network.inputs]
        labels = [self.label_of(row) for row in range(len(self))]
        about = f"{stored.dtype.str} {stored.shape} {self._dataset.are_pixels} {self._rows.layout.order.tolist()}"
        return {
            "network": digest(network + repr(shapes).encode()),
            "data": digest(stored.tobytes() + about.encode()),
            "labels": digest(repr(labels).encode() + self._task.is_usable.tobytes()),
            "norm": f"{self.order:g}",
            "normalisation": digest(self._mean.tobytes() + self._deviation.tobytes()),
            "scale": digest(self._scale.tobytes()),
            "clipping": repr(self._ends),
            "arithmetic": self.network.arithmetic,
        } | ({} if self._threshold is None else {"threshold": repr(self._threshold)})

    def _centre(self, row: int) -> np.ndarray:
        return (self._rows.inputs(np.array([row]))[0] - self._mean) / self._deviation

    def _inputs(self, row: int) -> np.ndarray:
        with np.errstate(over="ignore"):
            return self.network.rounded(self._centre(row))

    def _clip_of(self, clip: Clip) -> tuple[float, float]:
        """The range of the data is no limit of the world, so by default only images in [0, 1] have one."""
        stored, unit = self._rows.stored.reshape(len(self._rows.stored), -1), 255 if self._dataset.are_pixels else 1
        least, most = stored.min(axis=1).astype(float) / unit, stored.max(axis=1).astype(float) / unit
        if clip is None:
            clip = bool(self._rows.are_images and least.min() >= 0 and most.max() <= 1)
        ends = as_array("clip", ((0, 1) if clip else (-math.inf, math.inf)) if isinstance(clip, bool) else clip)
        if not (ends.shape == (2,) and ends.dtype.kind in "iuf" and ends[0] < ends[1]):
            raise InputError(f"clip must be a least value and a greater one, not {clip!r}")
        low, high = ends.astype(float).tolist()
        if len(outside := np.flatnonzero((least < low) | (most > high))):
            raise InputError(f"{self.path}: row {outside[0]} has values outside the clipping to [{low:g}, {high:g}]")
        return low, high

    def _reading_in_words(self, reading: Reading) -> str:
        is_normalised = bool(reading.given().keys() & {"--mean", "--deviation", "--standardise"})
        held = f"{self._rows.summary}{', divided by 255' * self._dataset.are_pixels}"
        held += ", with the channels moved" * bool((np.diff(self._rows.layout.order) < 0).any())
        balls = f"L{self.order:g} balls{' in units of the scale' * bool(reading.scale)}"
        low, high = self._ends
        clipped = f"clipped to [{low:g}, {high:g}]" if np.isfinite(self._ends).any() else "not clipped"
        return f"{held}; {balls}, {clipped}{', then normalised' * is_normalised}"


def reading_with(mean: ArrayLike, deviation: ArrayLike, scale: ArrayLike | None, threshold: float | None) -> Reading:
    if not (threshold is None or (isinstance(threshold, Real) and math.isfinite(threshold))):
        raise InputError(f"threshold must be a finite number, not {threshold!r}")
    given = {"mean": mean, "deviation": deviation, "scale": 1 if scale is None else scale}
    means, deviations, scales = (tuple(numbers(name, values).ravel().tolist()) for name, values in given.items())
    if min(deviations) <= 0 or min(scales) < 0:
        raise InputError("deviation must be above 0" if min(deviations) <= 0 else "scale must be 0 or more")
    return Reading(mean=means, deviation=deviations, scale=() if scale is None else scales, threshold=threshold)


def _dataset(data: Any, labels: Any, reading: Reading, network: Callable[[], Network]) -> Dataset:
    if not isinstance(data, str | PathLike):
        values, paired = inputs_and_labels(data)
        dataset = Dataset(_IN_MEMORY, checked_numbers(values, f"{_IN_MEMORY}: the array"), None)
        labels = paired if labels is None else labels
    elif isinstance(labels, str | PathLike):
        return read_data(Path(data), network, replace(reading, labels=(str(labels),)))
    else:
        dataset = read_data(Path(data), network, reading)
    if labels is None:
        return dataset
    return replace(dataset, labels=Labels(as_array("labels", labels), "`labels`", dataset.path))
