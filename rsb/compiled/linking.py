"""Code and tables that kernels find by name when they are loaded.

numba copies a routine into every caller and optimises it there again. What is linked is compiled once.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from .jit import c_function
from .lanes import WIDTH, intrinsic

STACK_VECTORS = 9
_SERVICE = types.void(types.int64, types.int64, types.int64, types.CPointer(types.float64))
_C_SERVICE = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
_published: list[Any] = []  # kernels hold their addresses


def _declared(builder: Any, name: str, kind: Any) -> Any:
    return builder.module.globals.get(name) or ir.GlobalVariable(builder.module, kind, name)


class Table:
    """Numbers that can change with no kernel compiled again."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.start = intrinsic(  # for compiled code: a pointer to them
            lambda typing: (
                types.CPointer(types.float64)(),
                lambda context, builder, signature, _: _declared(builder, name, ir.DoubleType()),
            )
        )

    def provide(self, values: list[float]) -> None:
        _published.append(array := np.array(values, np.float64))
        binding.add_symbol(self._name, array.ctypes.data)


@intrinsic
def stack_memory(typing: Any) -> Any:
    """`STACK_VECTORS` of float64, which last until the calling function returns."""
    return types.CPointer(types.float64)(), lambda context, builder, signature, _: cgutils.alloca_once(
        builder, ir.DoubleType(), STACK_VECTORS * WIDTH
    )


class Service:
    """A function of three integers and float64 memory, in which it finds its arguments and leaves its results."""

    def __init__(self, name: str) -> None:
        self._first_call = _C_SERVICE(self._link_and_call)
        self._address = ctypes.cast(self._first_call, ctypes.c_void_p)
        _published.append(self)
        binding.add_symbol(name, ctypes.addressof(self._address))

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            shape = ir.FunctionType(ir.VoidType(), [value.type for value in values])
            builder.call(builder.load(_declared(builder, name, shape.as_pointer())), values)
            return context.get_dummy_value()

        self.call = intrinsic(lambda typing, first, second, third, memory: (_SERVICE, emit))  # for compiled code

    def provide(self, function: Callable[..., None]) -> None:
        self._compiled = c_function(function, _SERVICE)

    def link(self) -> Any:
        """The function, for Python to call with the memory's address."""
        self._address.value = self._compiled().address
        return _C_SERVICE(self._address.value)

    def _link_and_call(self, first: int, second: int, third: int, memory: int) -> None:
        """For a kernel that gets here first, as one does on a search that came from another process."""
        try:
            self.link()(first, second, third, memory)
        except BaseException:  # ctypes swallows it, and the arguments must not pass for results
            (ctypes.c_double * (STACK_VECTORS * WIDTH)).from_address(memory)[:] = [np.nan] * (STACK_VECTORS * WIDTH)
            raise
