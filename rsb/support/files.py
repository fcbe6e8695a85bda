"""Writing files, so that an interrupted run leaves the earlier one whole and a failure names its file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def writing(path: str | Path) -> Iterator[None]:
    """Python names the file when opening it fails, but not when writing does, as on a full disk."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def replace_file(path: str | Path, content: str | bytes) -> None:
    partial = Path(f"{path}.partial")
    try:
        with writing(path):
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            partial.replace(path)
    except OSError:
        with suppress(OSError):
            partial.unlink()  # it would keep the disk full
        raise


def append_to_file(path: str | Path, content: str | bytes) -> None:
    with writing(path), open(path, "ab") as file:
        file.write(content.encode() if isinstance(content, str) else content)
