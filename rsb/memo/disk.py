"""Results and their work in files, each under a digest of all that it depends on."""

import hashlib
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from llvmlite import binding

from rsb.compiled import METER, WORK

_LEAST_WORK = 10_000_000  # a cheaper result is made as quickly as it is read
_UNUSED_SECONDS = 7 * 24 * 3600
_CHECKSUM = hashlib.sha256().digest_size
_open = threading.local()


@cache
def _maker() -> str:
    """All that bears on a result besides its inputs: our code, the libraries, and the processor."""
    code = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    libraries = [version(name) for name in ("numba", "numpy", "onnxruntime", "scipy")]
    return _digest([code, libraries, binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()])[:16]


def _digest(inputs: Any) -> str:
    digest, waiting = hashlib.sha256(), [inputs]
    while waiting:
        if isinstance(part := waiting.pop(), tuple | list):
            digest.update(b"%d parts" % len(part))
            waiting += part
        else:
            array = np.ascontiguousarray("None" if part is None else part)
            digest.update(f"{array.dtype}{array.shape}".encode())
            digest.update(array.ravel().view(np.uint8).data)
    return digest.hexdigest()


@cache
def _folder_in(parent: Path) -> Path:
    """Those of other makers are removed once they have lain unused."""
    with suppress(OSError):
        for folder in parent.glob("[0-9a-f]" * len(_maker())):
            if folder.name == _maker():
                os.utime(folder)
            elif folder.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                shutil.rmtree(folder)
    return parent / _maker()


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("RSB_CACHE_DIR") or Path(home, "rsb"))


@contextmanager
def using_the_disk() -> Iterator[None]:
    """Within the block, `recalled` reads and writes the cache on this thread."""
    outer, _open.folder = getattr(_open, "folder", None), _folder_in(cache_folder() / "roots")
    try:
        yield
    finally:
        _open.folder = outer


def recalled(compute: Callable[[], np.ndarray | None], inputs: Callable[[], Any]) -> np.ndarray | None:
    """What `compute` gives, as flat float64 numbers, and at the same work. None is never kept.

    `inputs` gives all that it reads, as nested tuples of arrays and numbers.
    """
    if (folder := getattr(_open, "folder", None)) is None:
        return compute()
    key, meter = _digest(inputs()), METER.readings
    with suppress(OSError):
        stored = (folder / key).read_bytes()
        if stored[:_CHECKSUM] == hashlib.sha256(key.encode() + stored[_CHECKSUM:]).digest():
            numbers = np.frombuffer(stored, np.float64, offset=_CHECKSUM)
            meter[WORK] += int(numbers[0])
            return numbers[1:]
    before, result = meter[WORK], compute()
    if result is not None and (work := meter[WORK] - before) >= _LEAST_WORK:
        content, partial = np.append(float(work), result).tobytes(), folder / f"{uuid4()}.partial"
        with suppress(OSError):  # it is only a cache
            folder.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(hashlib.sha256(key.encode() + content).digest() + content)
            partial.replace(folder / key)
    return result
