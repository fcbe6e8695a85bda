"""Objects from a user's own Python files, named in a config or a flag. A policy or data file can name none."""

import ast
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from .deadline import OutOfTime
from .errors import InputError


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
        contents = _run(Path(file).resolve(), source_of(name))
    if attribute not in contents:
        raise InputError(f"{file}: defines no '{attribute}'")
    return contents[attribute]


def load_function(name: str) -> Callable[..., Any]:
    if not callable(function := load_plugin(name)):
        raise InputError(f"{name}: not a function or class")
    return function


def source_of(name: str) -> bytes:
    return Path(name.rpartition(":")[0]).read_bytes()


def code_of(name: str) -> bytes:
    return b"".join(file.read_bytes() for file in files_of(name))


def files_of(name: str) -> list[Path]:
    """The file, and after it the neighbours that it imports, directly or through each other."""
    if not Path(own := name.rpartition(":")[0]).is_file():
        raise InputError(f"{own}: no such file")
    files = [Path(own).resolve()]
    for file in files:  # the list grows
        files += sorted(set(_imported_by(file, files[0].parent)) - set(files))
    return files


def _imported_by(file: Path, folder: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return  # running the file says what is wrong with it
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, level = (node.module or "", node.level) if isinstance(node, ast.ImportFrom) else ("", 0)
            for alias in node.names:
                place = file.joinpath(*[".."] * level).resolve() if level else folder
                for part in f"{package}.{alias.name}".strip(".").split("."):
                    if part in ("rsb", "rsb_env", "rsb_trees", "rsb_agents"):  # neighbours only in a checkout
                        break
                    yield from filter(Path.is_file, (place / f"{part}.py", place / part / "__init__.py"))
                    place /= part


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Turn an error in a user's code into one line with its place."""
    try:
        yield
    except OutOfTime:
        raise
    except Exception as error:
        file, frames = name.rpartition(":")[0], traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename) == Path(file).resolve()]
        place = f"{file}, line {own[-1].lineno}" if own else name
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error


@cache
def _run(path: Path, source: bytes) -> dict[str, Any]:
    """With `source` in the key, a file that was edited is run again."""
    sys.path.append(str(path.parent))  # it may import its neighbours, but they hide no installed module
    return runpy.run_path(str(path))
