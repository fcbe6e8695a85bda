"""A digest of all that goes into a kernel's machine code."""

import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from numbers import Number
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

_ALWAYS = "jit", "lanes", "structs"  # these define operators and attributes, which no code names


@cache
def digest_of(function: FunctionType) -> str:
    """Of its file, the files of the routines and types that it reaches, and the constants that any of them reads."""
    parts, waiting, seen = {_source_of(f"{__package__}.{name}") for name in _ALWAYS}, [function], {function}
    while waiting:
        for part in _parts_of(waiting.pop()):
            if isinstance(part, str):
                parts.add(part)
            elif part not in seen:
                seen.add(part)
                waiting.append(part)
    return hashlib.sha256("\n".join(sorted(parts)).encode()).hexdigest()


@cache
def _parts_of(function: FunctionType) -> list[str | FunctionType]:
    code, scope = function.__code__, function.__globals__
    named = {name: scope[name] for name in code.co_names if name in scope}
    for outer, module in [(name, value) for name, value in named.items() if isinstance(value, ModuleType)]:
        if _is_ours(module.__name__):
            named |= {f"{outer}.{name}": vars(module)[name] for name in code.co_names if name in vars(module)}
    named |= zip(code.co_freevars, (cell.cell_contents for cell in function.__closure__ or ()), strict=True)
    named |= {f":{name}": kind for name, kind in function.__annotations__.items()}
    place = f"{function.__module__}.{function.__qualname__}"
    own = (part for name, value in named.items() for part in _described(f"{place} {name}", value))
    return [_source_of(function.__module__), *own]


def _described(name: str, value: Any) -> Iterator[str | FunctionType]:
    if getattr(type(value), "is_linked", None) is True:  # the cache checks its signature, and nothing else is copied
        yield f"{name} = {value!r}"
    elif isinstance(value, tuple):
        for place, item in enumerate(value):
            yield from _described(f"{name}[{place}]", item)
    elif isinstance(value, Number | str | np.ndarray | np.generic):
        yield f"{name} = {np.asarray(value).dtype} {np.asarray(value).tolist()!r}"
    elif _is_ours(module := getattr(value, "__module__", None)):
        yield f"{name} = {module}.{getattr(value, '__qualname__', '')} {getattr(value, 'layout', '')}"
        yield getattr(value, "py_func", None) or _source_of(str(module))
        if isinstance(value, type) and issubclass(value, tuple):
            for field, kind in value.__annotations__.items():
                yield from _described(f"{name}.{field}", kind)


def _is_ours(module: object) -> bool:
    return isinstance(module, str) and module.partition(".")[0] not in (
        "numpy",
        "numba",
        "typing",
        *sys.stdlib_module_names,
    )


@cache
def _source_of(module: str) -> str:
    return hashlib.sha256(Path(str(sys.modules[module].__file__)).read_bytes()).hexdigest()
