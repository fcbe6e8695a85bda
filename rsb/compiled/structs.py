"""Records with named fields, which Python and compiled code both read and write in place.

Compiled code holds a struct by its address. A field is a number, another struct, a struct `Within` this one, a `Row` of
numbers, or an array or a tuple of arrays `Like` an example. A struct keeps alive only what Python put into it.
"""

import ctypes
import hashlib
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, NoReturn, Self, get_args

import numpy as np
from llvmlite import ir
from numba import extending, typeof, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr

from .lanes import intrinsic

WORD = ir.IntType(64)
_BYTE = ir.IntType(8)
_TUPLE: Any = types.BaseNamedTuple  # its annotations lack its methods
_NUMBERS: dict[type, tuple[Any, Any]] = {
    int: (ctypes.c_int64, types.int64),
    float: (ctypes.c_double, types.float64),
    bool: (ctypes.c_bool, types.boolean),
}


@dataclass(eq=False)
class Like:
    example: Any


class Row(NamedTuple):
    number: type
    length: int


class Within:
    pass


Floats = Annotated[np.ndarray, Like(np.zeros(0, np.float32))]
Doubles = Annotated[np.ndarray, Like(np.zeros(0))]
Indices = Annotated[np.ndarray, Like(np.zeros(0, np.int32))]
Words = Annotated[np.ndarray, Like(np.zeros(0, np.int64))]


class _Field(NamedTuple):
    offset: int
    kind: Any  # numba's type
    is_within: bool  # compiled code gets its address


class _StructType(types.Type):
    def __init__(self, name: str, size: int, fields: dict[str, _Field]) -> None:
        self.size, self.fields = size, fields
        names = [getattr(field.kind, "fields", None) and list(field.kind.fields) for field in fields.values()]
        super().__init__(f"{name}<{hashlib.sha256(repr((fields, names)).encode()).hexdigest()[:12]}>")


if TYPE_CHECKING:
    from _ctypes import _PyCStructType as _CStructType
else:
    _CStructType = type(ctypes.Structure)


class _Layout(_CStructType):
    """Makes the fields of a struct from its annotations."""

    def __init__(cls: Any, name: str, bases: tuple[Any, ...], namespace: dict[str, Any]) -> None:
        super().__init__(name, bases, namespace)
        if not (laid_out := {field: _laid_out(kind) for field, kind in inspect.get_annotations(cls).items()}):
            return
        cls._fields_ = [(field, c_type) for field, (c_type, _, _) in laid_out.items()]
        fields = dict(cls.layout.fields) if hasattr(cls, "layout") else {}
        for field, (_, kind, is_within) in laid_out.items():
            fields[field] = _Field(getattr(cls, field).offset, kind, is_within)
            if not (is_within or isinstance(kind, types.Number | types.Boolean)):
                setattr(cls, field, _AsWords(field, getattr(cls, field), kind))
        cls.layout = _StructType(name, ctypes.sizeof(cls), fields)
        _CLASSES[cls.layout] = cls


class Struct(ctypes.Structure, metaclass=_Layout):
    """All fields start as zero."""

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} holds addresses, so it cannot be copied or pickled")

    def changed(self, **fields: Any) -> Self:
        """A copy with some other fields, which is far quicker than setting them all."""
        twin = type(self).from_buffer_copy(self)
        twin.__dict__.update(self.__dict__)
        for name, value in fields.items():
            setattr(twin, name, value)
        return twin


_CLASSES: dict[_StructType, Any] = {}


def _laid_out(annotation: Any) -> tuple[Any, Any, bool]:
    if annotation in _NUMBERS:
        return *_NUMBERS[annotation], False
    base, how = get_args(annotation) or (annotation, None)
    if how is Within:
        return base, base.layout, True
    if isinstance(how, Row):
        return _NUMBERS[how.number][0] * how.length, types.CPointer(_NUMBERS[how.number][1]), True
    example = base() if how is None else how.example
    return ctypes.c_int64 * len(_words_of(example)), typeof(example), False


def _words_of(value: Any) -> list[int]:
    if isinstance(value, np.ndarray):
        return [value.__array_interface__["data"][0], *value.shape]
    if isinstance(value, tuple):
        return [word for part in value for word in _words_of(part)]
    if isinstance(value, float):
        return [int(np.float64(value).view(np.int64))]
    return [ctypes.addressof(value) if isinstance(value, Struct) else value]


_dtype_of = cache(lambda number: np.dtype(number.name))


def _fits(value: Any, kind: Any) -> bool:
    if isinstance(kind, types.Array):
        return value.dtype == _dtype_of(kind.dtype) and value.ndim == kind.ndim and value.flags.c_contiguous
    return not isinstance(kind, _TUPLE) or (len(value) == len(kind) and all(map(_fits, value, kind)))


class _Memory:
    def __init__(self, owner: Struct, kind: Any, address: int, *shape: int) -> None:
        self.owner, code = owner, _dtype_of(kind.dtype).str
        self.__array_interface__ = {"data": (address, False), "shape": shape, "typestr": code, "version": 3}


class _AsWords:
    """What compiled code put into a field comes as views, which keep the struct alive."""

    def __init__(self, name: str, words: Any, kind: Any) -> None:
        self._name, self._words, self._kind = name, words, kind

    def __set__(self, struct: Struct, value: Any) -> None:
        if not _fits(value, self._kind):
            raise TypeError(f"{self._name} must be a {self._kind}")
        self._words.__get__(struct)[:] = words = _words_of(value)
        struct.__dict__[self._name] = words, value

    def __get__(self, struct: Struct | None, _: type) -> Any:
        if struct is None:
            return self
        words, (written, value) = self._words.__get__(struct)[:], struct.__dict__.get(self._name, (None, None))
        return value if words == written else _viewed(struct, self._kind, iter(words))


def _viewed(owner: Struct, kind: Any, words: Iterator[int]) -> Any:
    if isinstance(kind, types.Array):
        return np.asarray(_Memory(owner, kind, *(next(words) for _ in range(1 + kind.ndim))))
    if isinstance(kind, _TUPLE):
        return kind.instance_class(*(_viewed(owner, part, words) for part in kind))
    if isinstance(kind, _StructType):
        (inner := _CLASSES[kind].from_address(next(words))).owner = owner
        return inner
    return next(words)


@extending.register_model(_StructType)
class _StructModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _StructType) -> None:
        super().__init__(manager, kind, WORD)


extending.typeof_impl.register(Struct)(lambda struct, _: struct.layout)
extending.typeof_impl.register(_Layout)(lambda struct, _: types.TypeRef(struct.layout))


@extending.unbox(_StructType)
def _unbox(kind: _StructType, struct: Any, call: Any) -> Any:
    buffer = call.pyapi.alloca_buffer()
    failed = cgutils.is_not_null(call.builder, call.pyapi.get_buffer(struct, buffer))
    address = call.builder.load(call.builder.bitcast(buffer, WORD.as_pointer()))  # with which a Py_buffer begins
    with call.builder.if_then(call.builder.not_(failed)):
        call.pyapi.release_buffer(buffer)
    return extending.NativeValue(address, is_error=failed)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:  # type: ignore[override]
        return struct.fields[name].kind if name in struct.fields else None


def _place(builder: Any, address: Any, offset: int, kind: Any) -> Any:
    return builder.inttoptr(builder.add(address, WORD(offset)), kind.as_pointer())


def emit_array(context: Any, builder: Any, kind: Any, address: Any, shape: list[Any]) -> Any:
    array, size = context.make_array(kind)(context, builder), WORD(kind.dtype.bitwidth // 8)
    strides = [size] if kind.ndim == 1 else [builder.mul(size, shape[1]), size]
    data = builder.inttoptr(address, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return array._getvalue()


def _load(context: Any, builder: Any, kind: Any, places: Iterator[Any]) -> Any:
    if isinstance(kind, types.Array):
        address, *shape = (builder.load(next(places)) for _ in range(1 + kind.ndim))
        return emit_array(context, builder, kind, address, shape)
    if isinstance(kind, _TUPLE):
        return context.make_tuple(builder, kind, [_load(context, builder, part, places) for part in kind])
    return context.unpack_value(builder, kind, builder.bitcast(next(places), context.get_data_type(kind).as_pointer()))


def _store(context: Any, builder: Any, kind: Any, value: Any, places: Iterator[Any]) -> None:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        for word in builder.ptrtoint(array.data, WORD), *cgutils.unpack_tuple(builder, array.shape):
            builder.store(word, next(places))
    elif isinstance(kind, _TUPLE):
        for part, own in zip(kind, cgutils.unpack_tuple(builder, value), strict=True):
            _store(context, builder, part, own, places)
    else:
        place = builder.bitcast(next(places), context.get_data_type(kind).as_pointer())
        context.pack_value(builder, kind, value, place)


def _words_from(builder: Any, address: Any, struct: _StructType, field: _Field) -> Iterator[Any]:
    return (_place(builder, address, offset, WORD) for offset in range(field.offset, struct.size, 8))


@extending.lower_getattr_generic(_StructType)
def _get(context: Any, builder: Any, struct: _StructType, address: Any, name: str) -> Any:
    if not (field := struct.fields[name]).is_within:
        return _load(context, builder, field.kind, _words_from(builder, address, struct, field))
    inner = builder.add(address, WORD(field.offset))
    return inner if isinstance(field.kind, _StructType) else builder.inttoptr(inner, context.get_value_type(field.kind))


@extending.lower_setattr_generic(_StructType)
def _set(context: Any, builder: Any, called: Any, values: Any, name: str) -> None:
    (struct, given), field = called.args, called.args[0].fields[name]
    if field.is_within:
        target, source = _place(builder, values[0], field.offset, _BYTE), _place(builder, values[1], 0, _BYTE)
        cgutils.raw_memcpy(builder, target, source, WORD(field.kind.size), 1)
    else:
        value = context.cast(builder, values[1], given, field.kind)
        _store(context, builder, field.kind, value, _words_from(builder, values[0], struct, field))


@intrinsic
def address_of(typing: Any, struct: Any) -> Any:
    """Zero for a field that holds no struct."""
    return types.int64(struct), lambda context, builder, called, values: values[0]


@intrinsic
def struct_at(typing: Any, kind: Any, address: Any) -> Any:
    return kind.instance_type(kind, types.int64), lambda context, builder, called, values: values[1]


@intrinsic
def size_of(typing: Any, kind: Any) -> Any:
    return types.int64(kind), lambda context, builder, called, values: WORD(kind.instance_type.size)


@intrinsic
def on_stack(typing: Any, kind: Any) -> Any:
    """A struct that lasts until the calling function returns."""

    def emit(context: Any, builder: Any, called: Any, values: Any) -> Any:
        shape = ir.ArrayType(WORD, -(-kind.instance_type.size // 8))
        return builder.ptrtoint(cgutils.alloca_once_value(builder, ir.Constant(shape, None)), WORD)

    return kind.instance_type(kind), emit


@intrinsic(prefer_literal=True)
def place_of(typing: Any, struct: Any, name: Any) -> Any:
    """A pointer to a field that is an integer."""
    if not isinstance(name, types.StringLiteral):
        return None
    offset = struct.fields[name.literal_value].offset
    return types.CPointer(types.int64)(struct, name), lambda context, builder, called, values: _place(
        builder, values[0], offset, WORD
    )
