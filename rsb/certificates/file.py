"""The certificate's file, and how the threads' notes get there."""

import ctypes
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from rsb.compiled import METER, NOTES
from rsb.support import InputError, writing

from .notes import END, Notes, end_with_claims, extend

_MAGIC, _VERSION = b"RSB certificate\n", 1
_FOUR = struct.Struct("<4I")
_BYTES_AT_ONCE = 1 << 20
_thread = threading.local()


class Certificate:
    """Until `finish` it has no name, so a process that is killed leaves nothing behind."""

    def __init__(self, path: Path, is_rounded: bool) -> None:
        self._path, self._lock, self._labels = path, threading.Lock(), np.zeros(1, np.int64)
        self.region: Any = None  # what the search has noted of the goals that it is working on
        with writing(path):
            if path.exists():
                with open(path, "rb") if path.is_file() else nullcontext() as earlier:
                    if not (earlier and _MAGIC.startswith(earlier.read(len(_MAGIC)))):
                        raise InputError(f"{path}: it exists and is no certificate, so it is not overwritten")
            self._file = TemporaryFile(dir=path.parent)  # noqa: SIM115 (`close` closes it)
        self.write(_MAGIC + _FOUR.pack(_VERSION, is_rounded, 0, 0))

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Within the block, this thread notes why each of its bounds holds."""
        outer = getattr(_thread, "notes", None), METER.readings[NOTES]
        notes = _thread.notes = Notes(labels=self._labels)
        notes.certificate, notes.flushes, METER.readings[NOTES] = self, 0, ctypes.addressof(notes)
        try:
            yield
            flush(always=True)
        finally:
            _thread.notes, METER.readings[NOTES] = outer

    def write(self, content: Any) -> None:
        with self._lock, writing(self._path):
            self._file.write(content)

    def tell(self) -> int:
        return self._file.tell()

    def truncate(self, size: int) -> None:
        with writing(self._path):
            self._file.truncate(self._file.seek(size))

    def finish(self) -> None:
        self.write(_FOUR.pack(END, 0, 0, 0))
        self._file.seek(0)
        whole = Path(f"{self._path}.{uuid4().hex}")
        try:
            with writing(self._path):
                with open(whole, "xb") as file:
                    copyfileobj(self._file, file, _BYTES_AT_ONCE)
                whole.replace(self._path)
        finally:
            whole.unlink(missing_ok=True)

    def close(self) -> None:
        with writing(self._path):
            self._file.close()


def own_notes() -> Notes | None:
    """This thread's, if it is noting."""
    return _thread.notes if METER.readings[NOTES] else None


@contextmanager
def unnoted() -> Iterator[None]:
    """For bounds that only guide the search. It also serves as a decorator."""
    address, METER.readings[NOTES] = METER.readings[NOTES], 0
    try:
        yield
    finally:
        METER.readings[NOTES] = address


def note(kind: int, other: int = 0, *arrays: Any) -> None:
    """A step about the subject of this thread's notes."""
    notes, parts = _thread.notes, []
    for array in map(np.atleast_2d, arrays):
        array = array if array.dtype in (np.float32, np.bool_) else array.astype(float, copy=False)
        parts += [_FOUR.pack(array.itemsize, *array.shape, 0), array.tobytes(), bytes(-array.nbytes % 8)]
    content = b"".join([_FOUR.pack(kind, notes.subject, other, sum(map(len, parts))), *parts])
    first = extend.call(notes, len(content))
    notes.data[first : notes.size] = np.frombuffer(content, np.uint8)


def flush(always: bool = False) -> None:
    """Unless there is little to write. It ends any step that a kernel has left open for more."""
    if (notes := own_notes()) and (always or notes.size > _BYTES_AT_ONCE):
        end_with_claims.call(notes)
        notes.certificate.write(notes.data[: notes.size] if notes.size else b"")
        notes.size, notes.flushes = 0, notes.flushes + 1


def for_a_thread() -> Callable[[], AbstractContextManager[None]]:
    """What another thread enters, in order to note steps that follow on from this one's."""
    if not (notes := own_notes()):
        return nullcontext
    flush(always=True)

    @contextmanager
    def noting() -> Iterator[None]:
        with notes.certificate.noting():
            _thread.notes.subject = notes.subject
            yield

    return noting


class Mark(NamedTuple):
    flushes: int
    size: int
    written: int


def mark() -> Mark | None:
    return Mark(notes.flushes, notes.size, notes.certificate.tell()) if (notes := own_notes()) else None


def rewind(place: Mark | None) -> None:
    """Drop all steps since a mark. If this thread has flushed since, no other may have been at work at the mark."""
    if place and (notes := own_notes()):
        if notes.flushes != place.flushes:
            notes.certificate.truncate(place.written + place.size)
        notes.size = place.size if notes.flushes == place.flushes else 0
