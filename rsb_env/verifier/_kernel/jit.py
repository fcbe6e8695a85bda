"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()


class _PackageCache(FunctionCache):
    """numba watches only a function's own file, so an edit to a callee would leave stale code in use."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(signature, codegen), _DIGEST)


# Without the runtime a kernel cannot allocate, and pays for no reference counts.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = njit(**_OPTIONS)(function)
    compiled._cache = _PackageCache(function)
    return compiled


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only other compiled code calls."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small routine into each of its callers."""
    return njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
