"""Memory that compiled code allocates: structs that count their references and own arrays, and a thread's workspace."""

import threading
from typing import Any, Self

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .jit import inlined, kernel, linked
from .lanes import intrinsic
from .structs import WORD, Struct, Words, address_of, emit_array, place_of, size_of, struct_at
from .work import METER

_LINE = 64  # bytes; a load across two cache lines costs double


class Shared(Struct):
    """One that Python makes has a reference for as long as Python holds it."""

    references: int
    arrays: int  # the address of the last that it allocated, which leads on to the others

    def __init__(self, **fields: Any) -> None:
        super().__init__(references=1, **fields)
        self._free = _free_arrays  # no kernel may be loaded while garbage is collected
        self._free.call(0)

    def changed(self, **fields: Any) -> Self:
        assert not self.arrays, "both copies would free them"
        return super().changed(**fields)

    def __del__(self) -> None:
        if self._b_needsfree_ and self.arrays:
            self._free.call(self.arrays)


def _from_c(name: str) -> Any:
    def declare(typing: Any, argument: Any) -> Any:
        def emit(context: Any, builder: Any, called: Any, values: Any) -> Any:
            byte = ir.IntType(8).as_pointer()
            if name == "free":
                function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), [byte]), name)
                builder.call(function, [builder.inttoptr(values[0], byte)])
                return WORD(0)
            function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(byte, [WORD]), name)
            return builder.ptrtoint(builder.call(function, values), WORD)

        return types.int64(types.int64), emit

    return intrinsic(declare)


def _atomic(operation: str) -> Any:
    def declare(typing: Any, place: Any, value: Any) -> Any:
        return types.int64(place, types.int64), lambda context, builder, called, values: builder.atomic_rmw(
            operation, *values, "seq_cst"
        )

    return intrinsic(declare)


_malloc, _free = _from_c("malloc"), _from_c("free")
fetch_add, swap = _atomic("add"), _atomic("xchg")  # each takes a pointer to an integer, and returns what that was


@intrinsic
def _words_at(typing: Any, address: Any) -> Any:
    return types.CPointer(types.int64)(types.int64), lambda context, builder, called, values: builder.inttoptr(
        values[0], WORD.as_pointer()
    )


@inlined
def _allocated(size: int) -> int:
    address = _malloc(size)
    if not address:
        raise MemoryError
    return address


@linked
def _new(size: int) -> int:
    address = _allocated(size)
    for word in range(size // 8):
        _words_at(address)[word] = word == 0
    return address


@inlined
def new(kind: Any) -> Any:
    """A `Shared` struct with one reference."""
    return struct_at(kind, _new(size_of(kind)))


@linked
def _owned(owner: int, size: int) -> int:
    address = _allocated(size + 2 * _LINE)
    _words_at(address)[0] = swap(place_of(struct_at(Shared, owner), "arrays"), address)
    return (address + _LINE) // _LINE * _LINE


@intrinsic
def allocate(typing: Any, owner: Any, shape: Any, number: Any) -> Any:
    """An array of unwritten numbers that lives as long as a `Shared` struct."""
    return _carved(_owned, owner, shape, number)


@kernel
def _free_arrays(address: int) -> None:
    while address:
        earlier = _words_at(address)[0]
        _free(address)
        address = earlier


@inlined
def retain(shared: Shared) -> Any:
    if address_of(shared):
        fetch_add(place_of(shared, "references"), 1)
    return shared


@linked
def _release(address: int) -> None:
    shared = struct_at(Shared, address)
    if address and fetch_add(place_of(shared, "references"), -1) == 1:
        _free_arrays(shared.arrays)
        _free(address)


@inlined
def release(shared: Shared) -> None:
    """The last reference frees the struct and its arrays, but no struct that it points to."""
    _release(address_of(shared))


class Workspace(Shared):
    """A thread's working memory. All that was borrowed is given back by setting `used` to what it was before."""

    meter: Words
    start: int
    size: int
    used: int
    epoch: int  # of the verification that is under way


@linked
def _borrowed(owner: int, size: int) -> int:
    space = struct_at(Workspace, owner)
    first = space.used
    space.used += (size + _LINE) // _LINE * _LINE
    if space.used > space.size:  # what was borrowed stays where it is
        space.start, space.size = _owned(owner, 2 * space.used), 2 * space.used
    return space.start + first


@intrinsic
def borrow(typing: Any, space: Any, shape: Any, number: Any) -> Any:
    """An array of unwritten numbers in a `Workspace`."""
    return _carved(_borrowed, space, shape, number)


def _carved(source: Any, owner: Any, shape: Any, number: Any) -> Any:
    """These are no routines, because without its runtime numba lets none return an array. A shape may be a pair."""
    is_pair = isinstance(shape, types.BaseTuple)
    kind, asked = types.Array(number.instance_type, 1 + is_pair, "C"), source.link((types.int64,) * 2)[2]

    def emit(context: Any, builder: Any, called: Any, values: Any) -> Any:
        lengths = cgutils.unpack_tuple(builder, values[1]) if is_pair else [values[1]]
        size = builder.mul(builder.mul(*lengths) if is_pair else lengths[0], WORD(kind.dtype.bitwidth // 8))
        return emit_array(context, builder, kind, source.emit(context, builder, asked, [values[0], size]), lengths)

    return kind(owner, types.UniTuple(types.int64, 2) if is_pair else types.int64, number), emit


_per_thread = threading.local()


def workspace() -> Workspace:
    """This thread's, with nothing borrowed."""
    if (space := getattr(_per_thread, "space", None)) is None:
        space = _per_thread.space = Workspace(meter=METER.counts)
    space.used = 0
    return space
