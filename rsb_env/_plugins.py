"""Objects from a user's own Python files, named in a config or a flag. A policy or data file can name none."""

import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from ._errors import InputError


def is_plugin(name: object) -> bool:
    return isinstance(name, str) and ".py:" in name


def load_plugin(name: str) -> Any:
    """`name` is `FILE.py:OBJECT`."""
    file, _, attribute = name.rpartition(":")
    if not is_plugin(name):
        raise InputError(f"{name}: not of the form FILE.py:NAME")
    if not Path(file).is_file():
        raise InputError(f"{file}: no such file")
    with blamed_on(name):
        contents = _run(Path(file).resolve())
    if attribute not in contents:
        raise InputError(f"{file}: defines no '{attribute}'")
    return contents[attribute]


def load_function(name: str) -> Callable[..., Any]:
    if not callable(function := load_plugin(name)):
        raise InputError(f"{name}: not a function or class")
    return function


def source_of(name: str) -> bytes:
    return Path(name.rpartition(":")[0]).read_bytes()


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Turn an error in a user's code into one line with its place."""
    try:
        yield
    except Exception as error:
        file, frames = name.rpartition(":")[0], traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename) == Path(file).resolve()]
        place = f"{file}, line {own[-1].lineno}" if own else name
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error


@cache
def _run(path: Path) -> dict[str, Any]:
    sys.path.append(str(path.parent))  # it may import its neighbours, but they hide no installed module
    return runpy.run_path(str(path))
