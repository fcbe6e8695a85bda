"""From a file to a Property."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rsb.support import NEVER, Deadline, InputError

from ..arithmetic import Arithmetic
from ..property import Property
from . import limits
from .balls import with_ball
from .formula import Specification
from .refusal import Refusal
from .regions import expand
from .version1 import parse_version1

_CHARACTERS_PER_READ = 1 << 20
_VERSION2_START = re.compile(r"(?:\s*+;[^\n]*+){0,100000}\s*+\(\s*+(?:vnnlib-version|declare-network)", re.IGNORECASE)


def read_property(path: str | Path, deadline: Deadline = NEVER) -> Property:
    """The property alone, in exact arithmetic and with no check against a network. Raises InputError or OutOfTime."""
    return property_of(with_its_ball(read_specification(path, deadline, "exact")), deadline)


def read_specification(path: str | Path, deadline: Deadline, arithmetic: Arithmetic) -> Specification:
    """Reads a VNN-LIB file, gzipped if its name ends in `.gz`."""
    with _refusals_of(path):
        return replace(_parse(_read_text(Path(path), deadline), deadline, arithmetic), source=str(path))


def with_its_ball(specification: Specification) -> Specification:
    with _refusals_of(specification.source):
        return with_ball(specification)


def property_of(specification: Specification, deadline: Deadline) -> Property:
    """Its outputs are the declared ones, then the computed sides of comparisons, and then the products."""
    with _refusals_of(specification.source):
        regions = expand(specification, deadline)
    integer = specification.integer
    return Property(len(integer), specification.columns, regions, integer, specification.source)


@contextmanager
def _refusals_of(path: str | Path) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        place = f"{path}, line {refusal.line}" if refusal.line else path
        raise InputError(f"{place}: {refusal}") from None


def _parse(text: str, deadline: Deadline, arithmetic: Arithmetic) -> Specification:
    if not _VERSION2_START.match(text):
        return parse_version1(text, deadline)
    from .version2 import parse_version2  # only these files need the native library

    return parse_version2(text, deadline, arithmetic)


def _read_text(path: Path, deadline: Deadline) -> str:
    chunks = []
    length = 0
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            while chunk := file.read(_CHARACTERS_PER_READ):
                deadline.check()
                length += len(chunk)
                if length > limits.MAX_CHARACTERS:
                    raise Refusal(f"the text is longer than {limits.MAX_CHARACTERS:,} characters")
                chunks.append(chunk)
    except UnicodeDecodeError:
        raise Refusal("not UTF-8 text; save it as UTF-8, or name it .gz if it is gzipped") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Refusal(f"not a valid gzip file: {error}") from None
    except OSError as error:
        raise Refusal(f"cannot be read: {error.strerror}") from None
    return "".join(chunks)
