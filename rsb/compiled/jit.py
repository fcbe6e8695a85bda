"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target

njit: Any = numba.njit  # its annotations lack the options below
_CACHES: list[Any] = []


@cache
def _digest(folder: Path) -> str:
    """Of the sources that a kernel in this folder can call: its own folder's, and the shared ones."""
    shared = "compiled", "operators", "bounds/kernel", *["bounds/narrowing"] * (folder.name == "large")
    folders = folder, *(Path(__file__).parents[1] / name for name in shared)
    sources = sorted({path for one in folders for path in one.glob("[!_]*.py")})
    if folder.parent.name == "strategies":  # these read a trail by the places of its fields
        sources.append(Path(__file__).parents[1] / "search" / "trails.py")
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class _PackageCache(FunctionCache):
    """numba watches only a function's own file, so an edit to a callee would leave stale code in use."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.digest = _digest(Path(function.__code__.co_filename).parent)

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(signature, codegen), self.digest)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # numba would first import all that it can compile, a third of a second that finished code has no use for.
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)


# Without the runtime a kernel cannot allocate, and pays for no reference counts.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = njit(**_OPTIONS)(function)
    compiled._cache = _PackageCache(function)
    _CACHES.append(compiled._cache)
    return compiled


def c_function(function: Callable[..., Any], signature: Any) -> Callable[[], Any]:
    """A way to get the function with C's calling convention. It is compiled, or loaded from the disk, on first use."""
    _CACHES.append(kept := _PackageCache(function))

    @cache
    def compiled() -> Any:
        from numba.core.ccallback import CFunc

        options = {name: _OPTIONS[name] for name in ("error_model", "_nrt")}
        made: Any = CFunc(function, (signature.args, signature.return_type), {}, options)
        made._cache = kept
        made.compile()
        return made

    return compiled


def all_cached() -> bool:
    """Whether the disk holds this processor's code for each kernel imported so far."""
    processor = cpu_target.target_context.codegen().magic_tuple()
    return all(
        any((key[1], key[-1]) == (processor, kept.digest) for key in kept._cache_file._load_index()) for kept in _CACHES
    )


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only other compiled code calls."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small routine into each of its callers."""
    return njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
