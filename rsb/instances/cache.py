"""Networks that this process has already read."""

import os
from collections import OrderedDict
from pathlib import Path
from weakref import WeakValueDictionary

from onnx import ModelProto

from rsb.formats import Arithmetic, Network
from rsb.formats.onnx import read_network
from rsb.support import NEVER, Deadline

_CAPACITY = 32
_Key = tuple[str, int, Arithmetic]
_networks: OrderedDict[_Key, Network] = OrderedDict()  # the latest
_in_use: WeakValueDictionary[_Key, Network] = WeakValueDictionary()  # a suite may take hundreds in turn


def cached_network(path: Path, deadline: Deadline = NEVER, arithmetic: Arithmetic = "rounded") -> Network:
    try:
        key = (os.path.abspath(path), path.stat().st_mtime_ns, arithmetic)
    except OSError:
        return read_network(path, deadline, arithmetic)  # which says what is wrong with the file
    _networks[key] = _in_use[key] = _in_use.get(key) or read_network(path, deadline, arithmetic)
    _networks.move_to_end(key)
    if len(_networks) > _CAPACITY:
        _networks.popitem(last=False)
    return _networks[key]


def network_of(
    source: str | Path | ModelProto, deadline: Deadline = NEVER, arithmetic: Arithmetic = "rounded"
) -> Network:
    if isinstance(source, ModelProto):
        return read_network(source, deadline, arithmetic)
    return cached_network(Path(source), deadline, arithmetic)
