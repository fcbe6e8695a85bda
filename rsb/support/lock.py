"""One command at a time in an output folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import InputError

_LOCK_FILE = ".rsb.lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system lets go of the lock when its process ends, however it ends. The file itself means nothing."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK_FILE)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder}: another command is writing there; wait for it, or choose another --out") from None
    try:
        yield
    finally:
        with suppress(OSError):  # a command that refuses its input leaves no folder behind
            if made and [path.name for path in folder.iterdir()] == [_LOCK_FILE]:
                (folder / _LOCK_FILE).unlink()
                for path in made:
                    path.rmdir()
        lock.release()
