"""How kernels are compiled, kept on disk and linked.

numba copies a function into each of its callers, and optimises it there again. A kernel is compiled once and called by
its symbol, so an edit to its body compiles none of its callers again.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from inspect import getfile, signature
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin

from rsb.support import off_the_clock

from .digests import digest_of, source_of
from .lanes import intrinsic

njit: Any = numba.njit  # its annotations lack the options below

# Without the runtime nothing pays for numba's reference counts.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}

_kernels: dict[str, "Kernel"] = {}
_links: dict[str, tuple[str, tuple[Any, ...]]] = {}  # by symbol: the kernel's name, and the types of its arguments
# numba's folders: NUMBA_CACHE_DIR, __pycache__ and the user's cache. Its releases differ in the names of these classes.
_LOCATORS: list[Any] = CompileResultCacheImpl._locator_classes[:3]


@cache
def _announce(news: str) -> None:
    print(news, file=sys.stderr)


def _dispatcher_of(function: Callable[..., Any], **options: bool) -> Any:
    source_of(function.__module__)
    return njit(**options, **_OPTIONS)(function)


class _Unchecked(CompileResultCacheImpl):
    """numba refuses a function at once unless one of its folders can be written."""

    _locator_classes: Any = (SimpleNamespace(from_function=_LOCATORS[1]),)


class _Cache(FunctionCache):
    """numba watches only a function's own file. This watches all that is copied into it, and loads what it links.

    It loads from any of numba's folders, and saves to the first that can be written.
    """

    _impl_class: Any = _Unchecked

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(signature, codegen), digest_of(self._py_func))

    def _places(self) -> Iterator[tuple[Any, Any]]:
        stamp = source_of(self._py_func.__module__)  # and not the file's time, which a container's image may round
        for kind in _LOCATORS if numba.config.CACHE_DIR else _LOCATORS[1:]:  # type: ignore[attr-defined]
            locator = kind(self._py_func, getfile(self._py_func))
            yield locator, IndexDataCacheFile(locator.get_cache_path(), self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import all that it can compile, a third of a second that finished code has no use for.
        key = self._index_key(signature, context.codegen())
        for _, index in self._places():
            try:
                kept_key, links, code = index.load(key) or (None, {}, None)
            except OSError:
                continue
            # It reuses the names of its files, so a process that was killed may have left other code under this key.
            if kept_key == key and all(
                name in _kernels and _kernels[name].link(kinds)[0] == symbol for symbol, (name, kinds) in links.items()
            ):
                return self._impl.rebuild(context, code)
        _announce("Compiling kernels for this processor. Each is compiled once, when it is first needed.")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        links = {one.name: _links[one.name] for one in compiled.library._final_module.functions if one.name in _links}
        key = self._index_key(signature, compiled.codegen)
        for locator, index in self._places():
            with suppress(OSError):
                locator.ensure_cache_path()
                index.save(key, (key, links, self._impl.reduce(compiled)))
                return
        _announce("The kernels cannot be saved, so each run compiles them. Set NUMBA_CACHE_DIR to a writable folder.")


class Kernel:
    """`call` skips numba's dispatch, which takes as long as a bound. Its arguments must always have the same types."""

    is_linked = True

    def __init__(self, function: Callable[..., Any], for_python: bool) -> None:
        self._name = f"{function.__module__}.{function.__name__}"
        self._scalars = [_SCALARS.get(one.annotation) for one in signature(function).parameters.values()]
        self._dispatcher = dispatcher = _dispatcher_of(function, no_cpython_wrapper=not for_python)
        dispatcher._cache, dispatcher.compile = _Cache(function), off_the_clock()(dispatcher.compile)
        self.call, _kernels[self._name] = self._first_call, self

        def generic(template: Any, given: tuple[Any, ...], keywords: Any) -> Any:
            return self.link(given)[2]

        self._numba_type_ = types.Function(type("Call", (AbstractTemplate,), {"key": self, "generic": generic}))
        lower_builtin(self, types.VarArg(types.Any))(self.emit)

    def __call__(self, *arguments: Any) -> Any:
        return self._dispatcher(*arguments)

    def __repr__(self) -> str:
        return self._name

    @cache  # noqa: B019  # kernels live as long as the process
    def link(self, given: tuple[Any, ...]) -> tuple[str, int, Any]:
        """The symbol, the address and the signature of the form that takes arguments of these types."""
        self._dispatcher.compile(kinds := self._plain(given))
        compiled = self._dispatcher.overloads[kinds]
        symbol = f"{self._name}.{hashlib.sha256(repr(compiled.signature).encode()).hexdigest()[:16]}"
        binding.add_symbol(symbol, address := compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))
        _links[symbol] = self._name, kinds
        return symbol, address, compiled.signature.return_type(*kinds)

    def address(self, *arguments: Any) -> int:
        """For `call_at`, of the form that takes such arguments as these."""
        return self.link(tuple(map(numba.typeof, arguments)))[1]

    def _plain(self, given: tuple[Any, ...]) -> tuple[Any, ...]:
        """One form serves numbers of any width, and arrays that are read-only for Python's sake."""
        return tuple(
            scalar or (kind.copy(readonly=False) if isinstance(kind, types.Array) else kind)
            for kind, scalar in zip(given, self._scalars, strict=True)
        )

    def _first_call(self, *arguments: Any) -> Any:
        self.call = self._dispatcher.compile(self._plain(tuple(map(numba.typeof, arguments))))
        return self.call(*arguments)

    def emit(self, context: Any, builder: Any, called: Any, values: Any) -> Any:
        shape = context.call_conv.get_function_type(called.return_type, called.args)
        function = cgutils.get_or_insert_function(builder.module, shape, self.link(called.args)[0])
        return _emit_call(context, builder, function, called.return_type, called.args, values)


def _emit_call(context: Any, builder: Any, function: Any, result: Any, kinds: Any, values: Any) -> Any:
    status, value = context.call_conv.call_function(builder, function, result, kinds, values)
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return value


@intrinsic
def call_at(typing: Any, address: Any, arguments: Any) -> Any:
    """Call a kernel that returns an integer. Nothing checks that the tuple of arguments has the types that it takes."""

    def emit(context: Any, builder: Any, called: Any, values: Any) -> Any:
        kinds = tuple(arguments)
        function = builder.inttoptr(values[0], context.call_conv.get_function_type(types.int64, kinds).as_pointer())
        return _emit_call(context, builder, function, types.int64, kinds, cgutils.unpack_tuple(builder, values[1]))

    return types.int64(types.int64, arguments), emit


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and compiled code may. It releases the GIL."""
    return Kernel(function, for_python=True)


def linked(function: Callable[..., Any]) -> Any:
    """Compile a kernel that only compiled code calls."""
    return Kernel(function, for_python=False)


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that is copied into each kernel that calls it."""
    return _dispatcher_of(function, no_cpython_wrapper=True)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small routine into each of its callers."""
    return _dispatcher_of(function, no_cpython_wrapper=True, forceinline=True)


def c_function(function: Callable[..., Any], shape: Any) -> Callable[[], Any]:
    """A way to get the function with C's calling convention. It is compiled, or loaded from the disk, on first use."""
    source_of(function.__module__)

    @cache
    @off_the_clock()
    def compiled() -> Any:
        from numba.core.ccallback import CFunc

        options = {name: _OPTIONS[name] for name in ("error_model", "_nrt")}
        made: Any = CFunc(function, (shape.args, shape.return_type), {}, options)
        made._cache = _Cache(function)
        made.compile()
        return made

    return compiled
