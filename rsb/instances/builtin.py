"""Instances on the built-in networks, and the suite files that list them."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rsb.formats import Arithmetic, Network, Property
from rsb.support import NEVER, Deadline, InputError, replace_file

from .cache import cached_network
from .catalogue import CLASS_COUNT, DATA_DIRECTORY, NETWORKS, POOL_SIZES, BuiltinNetwork, Pool, load_pool
from .instance import Instance
from .neighbourhood import Neighbourhood, around_image

SUITE_DIRECTORY = DATA_DIRECTORY / "suites"
_FORMAT = 1
_NETWORKS_BY_NAME = {network.name: network for network in NETWORKS}
_cached_pool = cache(load_pool)


@dataclass
class BuiltinInstance(Instance):
    network: BuiltinNetwork
    image: int  # in the network's pool
    radius: float
    name: str
    timeout: float
    arithmetic: Arithmetic = "exact"

    def load(self, deadline: Deadline = NEVER) -> tuple[Network, Property]:
        network = cached_network(self.network.path, deadline, self.arithmetic)
        return network, robustness_of(self.network, self.image).within(self.radius)

    def _model(self) -> Path:
        return self.network.path

    def _sources(self) -> Sequence[Path | bytes]:
        return self.network.path, f"{self.image} {self.radius}".encode()


def pool_of(network: BuiltinNetwork) -> Pool:
    """The pool follows from the network, so no suite file can mix training, validation and test images."""
    if network.role.startswith("train"):
        return "train"
    return "validation" if network.role.startswith("validation") else "test"


def robustness_of(network: BuiltinNetwork, image: int) -> Neighbourhood:
    images, labels = _cached_pool(pool_of(network))
    return around_image(images[image].ravel() / 255, int(labels[image]), CLASS_COUNT)


def write_suite_file(path: Path, settings: Mapping[str, float], rows: Sequence[tuple[str, int, float]]) -> None:
    """JSON with one instance a line (network, image, radius), so that versions of a suite compare well."""
    head = "".join(
        f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in {"format": _FORMAT, **settings}.items()
    )
    body = ",\n".join(f"  {json.dumps(row)}" for row in rows)
    replace_file(path, f'{{\n{head} "instances": [\n{body}\n ]\n}}\n')


def read_suite_file(path: Path) -> list[Instance]:
    try:
        suite = json.loads(path.read_bytes())
        if suite["format"] != _FORMAT:
            raise ValueError(f"its format is {suite['format']!r}, not {_FORMAT}")
        if not 0 < suite["timeout"] < math.inf:
            raise ValueError("its timeout must be a positive number of seconds")
        if not suite["instances"]:
            raise ValueError("it lists no instances")
        return [_instance(row, float(suite["timeout"])) for row in suite["instances"]]
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except KeyError as error:
        raise InputError(f"{path}: not a suite file: it has no {error}") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path}: not a suite file: {error}") from None


def _instance(row: object, timeout: float) -> Instance:
    match row:
        case [str(name), int(image), float(radius) | int(radius)] if name in _NETWORKS_BY_NAME and 0 <= radius <= 1:
            network = _NETWORKS_BY_NAME[name]
            if 0 <= image < POOL_SIZES[pool_of(network)]:
                return BuiltinInstance(network, image, radius, f"{name}/{image}/{radius}", timeout)
    raise ValueError(f"{row!r:.80} is not a built-in network, an image of its pool and a radius from 0 to 1")
