"""Arrays with a JSON description in one safetensors file, versioned and checked."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from rsb.support import InputError, replace_file

VALIDATION = "0_validation"  # TensorBoard sorts by name, and this group should come first
LISTED, UNLISTED = "events.out.tfevents", "events.out.unlisted"  # TensorBoard reads only files of the first kind
STATE_FILE, STARTED_FILE = "state.safetensors", "state.started"
OPENER_FILE, STARTS_FILE = "opener.safetensors", "starts.safetensors"
_FORMAT = 1
_KEY = "rsb_checkpoint"


def write_arrays(path: Path, arrays: dict[str, np.ndarray], about: object = None) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}  # safetensors ignores strides
    header = {"format": _FORMAT, "about": about, "checksum": _checksum(arrays, about)}
    replace_file(path, save(arrays, {_KEY: json.dumps(header)}))


def read_arrays(path: Path) -> tuple[dict[str, np.ndarray], Any]:
    try:
        with safe_open(path, "numpy") as file:
            header, names = json.loads(file.metadata()[_KEY]), file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
        version, whole = header["format"], header["checksum"] == _checksum(arrays, header["about"])
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        version, whole = _FORMAT, False
    if version != _FORMAT:
        raise InputError(f"{path}: its format is {version!r}, not {_FORMAT}")
    if not whole:
        path.with_name(STARTED_FILE).touch()  # which lets the run begin again
        raise InputError(f"{path}: missing or damaged; remove {path.with_name(STATE_FILE)} to train from the start")
    return arrays, header["about"]


def _checksum(arrays: dict[str, np.ndarray], about: object) -> int:
    checksum = zlib.crc32(json.dumps(about).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(np.ascontiguousarray(arrays[name]).data, zlib.crc32(name.encode(), checksum))
    return checksum
