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

# These define operators, attributes and intrinsics, which have no code to follow.
_ALWAYS = {
    hashlib.sha256(path.read_bytes()).hexdigest()
    for path in Path(__file__).parent.glob("*.py")
    if path.stem not in ("__init__", "blocks", "work")
}


@cache
def digest_of(function: FunctionType) -> str:
    """Of its file, the files of the routines that it reaches, and the types and constants that any of them names."""
    parts, waiting, seen = set(_ALWAYS), [function], {function}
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
    return [source_of(function.__module__), *own]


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
        if function := getattr(value, "py_func", None):
            yield function
        if isinstance(value, type) and issubclass(value, tuple):
            for place, (field, kind) in enumerate(value.__annotations__.items()):
                yield f"{name}.{field} is at {place}"
                yield from _described(f"{name}.{field}", kind)


def _is_ours(module: object) -> bool:
    return isinstance(module, str) and module.partition(".")[0] not in (
        "numpy",
        "numba",
        "typing",
        *sys.stdlib_module_names,
    )


@cache
def source_of(module: str) -> str:
    """It is first asked while the module is imported, as the file may change before anything is compiled."""
    return hashlib.sha256(Path(str(sys.modules[module].__file__)).read_bytes()).hexdigest()
