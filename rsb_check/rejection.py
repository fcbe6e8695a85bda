"""The one way in which a check fails."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np

MOST_NUMBERS = 1 << 26  # in one array
_LONGEST_MESSAGE = 400
_CHUNK = 1 << 18  # bytes; one read of the limit would reserve it all


class Rejected(Exception):
    """The files prove nothing. The message is one line that names the file, the place and the cause."""


def require(condition: object, cause: str) -> None:
    if not condition:
        raise Rejected(cause)


def require_room(numbers: int) -> None:
    require(numbers <= MOST_NUMBERS, "it needs an array of more than 67 million numbers")


@contextmanager
def within(place: object) -> Iterator[None]:
    """Whatever a library raises about a damaged file is a rejection too. NaN fails every comparison that counts."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:
        cause = error if isinstance(error, Rejected) else getattr(error, "strerror", None) or f"malformed ({error})"
        line = "".join(letter if letter.isprintable() else " " for letter in str(cause)[:_LONGEST_MESSAGE])
        raise Rejected(f"{place}: {line}") from None


def read_bytes(path: Path, most: int) -> bytes:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        content = b"".join(islice(iter(lambda: file.read(_CHUNK), b""), most // _CHUNK + 1))
    require(len(content) <= most, f"it is longer than {most:,} bytes")
    return content
