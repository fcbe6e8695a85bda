"""Calling a kernel by its address.

numba would copy it into the caller and compile it again. This way the very same machine code runs as in a single move.
"""

from typing import Any, NamedTuple

from numba import extending, typeof, types
from numba.core import cgutils

from rsb.compiled import Direct

_intrinsic: Any = extending.intrinsic


class _AddressType(types.Type):
    """It holds the kernel's signature, so a call is checked when it is compiled."""

    def __init__(self, arguments: tuple[Any, ...], result: Any) -> None:
        self.arguments, self.result = arguments, result
        super().__init__("Address")

    @property
    def key(self) -> tuple[Any, ...]:
        return self.arguments, self.result


class Address(NamedTuple):
    place: int
    kind: _AddressType


def address_of(direct: Direct, *arguments: Any) -> Address:
    """Of the form that takes such arguments as these."""
    kernel, signature = direct.kernel, tuple(map(typeof, arguments))
    kernel.compile(signature)
    compiled = kernel.overloads[signature]
    place = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return Address(place, _AddressType(signature, compiled.signature.return_type))


extending.register_model(_AddressType)(extending.models.OpaqueModel)
extending.typeof_impl.register(Address)(lambda address, _: address.kind)


@extending.unbox(_AddressType)
def _unbox(kind: Any, address: Any, context: Any) -> Any:
    return extending.NativeValue(context.pyapi.long_as_voidptr(context.pyapi.tuple_getitem(address, 0)))


@_intrinsic
def call(typing: Any, kernel: Any, arguments: Any) -> Any:
    """For compiled code. The arguments come as one tuple."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(cgutils.unpack_tuple(builder, values[1]), arguments, kernel.arguments, strict=True)
        cast, convention = [context.cast(builder, *one) for one in given], context.call_conv
        shape = convention.get_function_type(kernel.result, kernel.arguments)
        function = builder.bitcast(values[0], shape.as_pointer())
        status, result = convention.call_function(builder, function, kernel.result, kernel.arguments, cast)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return kernel.result(kernel, arguments), emit
