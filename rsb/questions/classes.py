"""What a classifier's outputs and a user's labels mean. A wrong guess would give a wrong figure, so none is made."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto

from rsb.formats import Network
from rsb.formats.onnx import class_numbers, read_model
from rsb.formats.queries import Source
from rsb.instances import Labels
from rsb.support import NEVER, InputError

from ..from_torch import as_array

_MOST_NAMES = 10


def marked(labels: Labels, classes: Sequence[Any] | None, network: Network, source: Source) -> Labels:
    """With a column for each class. `classes` holds their labels, in the order of the outputs."""
    if labels.values.shape[1] > 1:
        return labels
    names = _own_names(network, source)
    if classes is not None:
        given = as_array("classes", classes).ravel().tolist()
        if not len(given) == len(set(map(_key, given))) == len(names):
            raise InputError(f"classes must hold {len(names)} different labels, one for each class of the network")
        names = given
    places, values = {_key(name): place for place, name in enumerate(names)}, labels.values[:, 0].tolist()
    if strange := [value for value in values if _key(value) not in places]:
        listed = ", ".join([*map(str, names[:_MOST_NAMES]), *["..."] * (len(names) > _MOST_NAMES)])
        raise InputError(
            labels.doubt
            or f"{labels.file}: {labels.name} holds {strange[0]!r}, but the classes are {listed}; "
            "list them in the order of the outputs, with --classes or classes="
        )
    return replace(labels, values=np.equal.outer([places[_key(value)] for value in values], np.arange(len(names))))


def check_one_decision(network: Network) -> None:
    shapes = [list(port.shape) for port in network.outputs]
    is_one_row = len(shapes) == 1 and sum(length > 1 for length in shapes[0]) <= 1
    if len(network.labels) > 1 or not (network.labels or is_one_row):
        raise InputError(
            f"{network.source}: gives outputs of the shapes {' and '.join(map(str, shapes))}, but a classifier must "
            "give one label or one row of scores for one input"
        )


def _own_names(network: Network, source: Source) -> list[Any]:
    if not network.labels:
        return list(range(max(network.output_size, 2)))
    [values] = network.labels.values()
    words = list(class_numbers(read_model(source if isinstance(source, ModelProto) else Path(source), NEVER).graph))
    if words and np.isin(values, range(len(words))).all():
        return [words[int(value)].decode(errors="replace") for value in values]
    return [int(value) if value.is_integer() else value for value in values.tolist()]


def _key(label: Any) -> float | str:
    """So that 1, 1.0 and "1" are one label, whatever the file made of them."""
    label = label.decode(errors="replace") if isinstance(label, bytes) else label
    with suppress(TypeError, ValueError):
        if math.isfinite(number := float(label)):
            return number
    return str(label).strip().casefold()
