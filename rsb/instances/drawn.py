"""Instances that the families give, and the files in which their suites keep them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, Literal, get_args
from zipfile import BadZipFile

import numpy as np
from onnx import ModelProto

from rsb.formats import Arithmetic, Goal, Network, Property, Region
from rsb.support import NEVER, Deadline, InputError, replace_file

from .cache import network_of
from .catalogue import DATA_DIRECTORY
from .instance import Instance

Family = Literal["dense", "cnn", "smooth", "wide", "control"]
Tier = Literal["1", "2", "3", "sat"]

FAMILIES: tuple[Family, ...] = get_args(Family)
"""The names of the families."""
TIERS: tuple[Tier, ...] = get_args(Tier)
SIZES: dict[Family, tuple[int, int, int]] = {  # the least, the default and the most
    "dense": (8, 64, 1024),
    "cnn": (2, 16, 64),
    "smooth": (8, 32, 512),
    "wide": (16, 160, 4096),
    "control": (8, 64, 512),
}
DRAWN_SUITES = ("hard-train", "hard-validation", "hard", "small-train", "small-validation", "small")
DRAWN_DIRECTORY = DATA_DIRECTORY / "drawn"
_FORMATS = 1, 2  # the second has goals of several rows


@dataclass(eq=False)
class DrawnInstance(Instance):
    """Its name is `NETWORK/TIER/NUMBER`, and the network's begins with the family."""

    network: Path | ModelProto
    region: Region
    name: str
    timeout: float
    arithmetic: Arithmetic = "exact"

    def load(self, deadline: Deadline = NEVER) -> tuple[Network, Property]:
        network = network_of(self.network, deadline, self.arithmetic)
        inputs = network.input_size
        return network, Property(inputs, network.output_size, (self.region,), np.zeros(inputs, bool))

    def _model(self) -> Path | ModelProto:
        return self.network

    def _sources(self) -> Sequence[Path | bytes]:
        network = self.network if isinstance(self.network, Path) else self.network.SerializeToString()
        return network, *(array.tobytes() for array in _arrays_of(self.region))


def _arrays_of(region: Region) -> tuple[np.ndarray, np.ndarray]:
    """The box, which is exact in float32, and the rows of the goals, each with its limit last."""
    rows = np.vstack([np.column_stack([goal.outputs, goal.limits]) for goal in region.goals])
    return np.array([region.lower, region.upper], "<f4"), rows.astype("<f8")


def write_drawn_suite(path: Path, instances: Sequence[DrawnInstance]) -> None:
    """The networks belong beside it, as `NETWORK.onnx`."""
    arrays: dict[str, Any] = {"format": np.array(1), "timeout": np.array(instances[0].timeout)}
    arrays["names"] = np.array([instance.name for instance in instances])
    for place, instance in enumerate(instances):
        arrays[f"box{place}"], arrays[f"goals{place}"] = _arrays_of(instance.region)
        if max(rows := [len(goal.limits) for goal in instance.region.goals]) > 1:
            arrays["format"], arrays[f"rows{place}"] = np.array(2), np.array(rows)
    np.savez_compressed(content := BytesIO(), **arrays)
    replace_file(path, content.getvalue())


def read_drawn_suite(path: Path) -> list[Instance]:
    try:
        return _read(path)
    except (OSError, EOFError, KeyError, ValueError, TypeError, IndexError, BadZipFile, zlib.error):
        raise InputError(f"{path}: damaged, or not a suite file of format 1 or 2") from None


def _read(path: Path) -> list[Instance]:
    instances: list[Instance] = []
    with np.load(path) as stored:
        if stored["format"] not in _FORMATS:
            raise ValueError
        timeout = float(stored["timeout"])
        for place, name in enumerate(stored["names"].tolist()):
            rows = stored[f"goals{place}"]
            parts = np.split(rows, stored[key].cumsum()[:-1]) if (key := f"rows{place}") in stored else rows[:, None]
            goals = tuple(Goal(part[:, :-1], part[:, -1], np.zeros(len(part), bool)) for part in parts)
            lower, upper = stored[f"box{place}"].astype(float)
            network = path.absolute().with_name(f"{name.partition('/')[0]}.onnx")
            instances.append(DrawnInstance(network, Region(lower, upper, goals), name, timeout))
    return instances
