"""Objects from a user's own Python files, named in a config or a flag. A policy or data file can name none."""

import runpy
from functools import cache
from pathlib import Path
from typing import Any

from ._errors import InputError


def is_plugin(name: str) -> bool:
    return ".py:" in name


def load_plugin(name: str) -> Any:
    """`name` is `FILE.py:OBJECT`."""
    file, _, attribute = name.rpartition(":")
    if not Path(file).is_file():
        raise InputError(f"{file}: no such file")
    try:
        contents = _run(Path(file).resolve())
    except Exception as error:
        raise InputError(f"{file}: {type(error).__name__}: {error}") from error
    if attribute not in contents:
        raise InputError(f"{file}: defines no '{attribute}'")
    return contents[attribute]


@cache
def _run(path: Path) -> dict[str, Any]:
    return runpy.run_path(str(path))
