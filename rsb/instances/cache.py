"""Networks that this process has already read."""

import os
from collections import OrderedDict
from pathlib import Path

from onnx import ModelProto

from rsb.formats import Arithmetic, Network
from rsb.formats.onnx import read_network
from rsb.support import NEVER, Deadline

_CAPACITY = 32  # more than any built-in suite takes in turn
_networks: OrderedDict[tuple[str, int, Arithmetic], Network] = OrderedDict()


def cached_network(path: Path, deadline: Deadline = NEVER, arithmetic: Arithmetic = "rounded") -> Network:
    try:
        key = (os.path.abspath(path), path.stat().st_mtime_ns, arithmetic)
    except OSError:
        return read_network(path, deadline, arithmetic)  # which says what is wrong with the file
    _networks[key] = _networks.pop(key) if key in _networks else read_network(path, deadline, arithmetic)
    if len(_networks) > _CAPACITY:
        _networks.popitem(last=False)
    return _networks[key]


def network_of(
    source: str | Path | ModelProto, deadline: Deadline = NEVER, arithmetic: Arithmetic = "rounded"
) -> Network:
    if isinstance(source, ModelProto):
        return read_network(source, deadline, arithmetic)
    return cached_network(Path(source), deadline, arithmetic)
