"""Sixteen numbers as one value in compiled code. LLVM maps them to whatever vector registers the CPU has.

Lanes take + - * / abs() and comparisons, with a scalar on either side; `lanes[k]` is one number.
A comparison gives a mask, which takes & | ~.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16
Lanes = Any  # annotations for values that exist only in compiled code
Pointer = Any

intrinsic: Any = extending.intrinsic  # callers pass no typing context, which its annotations do not say
_INT32 = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


_MASK = _LanesType(types.boolean)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), WIDTH))


def padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


def aligned_zeros(count: int, dtype: type = np.float32) -> np.ndarray:
    """Zeros that start on a cache line: a load across two lines costs double."""
    return _aligned(np.zeros(count + WIDTH, dtype), count)


def aligned_empty(count: int, dtype: type = np.float32) -> np.ndarray:
    return _aligned(np.empty(count + WIDTH, dtype), count)


def _aligned(spare: np.ndarray, count: int) -> np.ndarray:
    skip = -spare.__array_interface__["data"][0] % 64 // spare.itemsize
    return spare[skip : skip + count]


def _common(*operands: Any) -> _LanesType | None:
    kinds = {operand for operand in operands if not isinstance(operand, types.Number)}
    only = kinds.pop() if len(kinds) == 1 else None
    return only if isinstance(only, _LanesType) else None


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if given == wanted:
        return value
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, wanted.dtype), _INT32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT32, WIDTH), None))


def _operands(context: Any, builder: Any, values: Any, kinds: Any, wanted: Any) -> list[Any]:
    return [_as_lanes(context, builder, value, kind, wanted) for value, kind in zip(values, kinds, strict=True)]


def _llvm(builder: Any, name: str, result: Any, *values: Any, flags: tuple[str, ...] = ()) -> Any:
    suffix = f"v{WIDTH}{values[-1].type.element.intrinsic_name}"
    shape = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.{suffix}")
    return builder.call(function, values, fastmath=flags)


def _define_binary(function: Any, emit: Callable[[Any, Any, Any], Any], result: _LanesType | None = None) -> None:
    def infer(left, right):  # type: ignore[no-untyped-def]  # numba reads this signature
        lanes = _common(left, right)
        return (result or lanes) if lanes else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, values, signature.args, _common(*signature.args)))

    type_callable(function)(lambda context: infer)
    for kinds in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(function, *kinds)(lower)


def _define_unary(function: Any, emit: Callable[[Any, Any], Any]) -> None:
    type_callable(function)(lambda context: lambda value: _common(value))
    lower_builtin(function, _LanesType)(lambda context, builder, signature, values: emit(builder, values[0]))


def _arithmetic(name: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: getattr(builder, name)(left, right, flags=("contract",))


def _comparison(sign: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: builder.fcmp_ordered(sign, left, right)


def _selection(sign: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: builder.select(builder.fcmp_ordered(sign, left, right), left, right)


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _define_binary(getattr(operator, _name), _arithmetic(_instruction))
    _define_binary(getattr(operator, "i" + _name), _arithmetic(_instruction))
for _name, _sign in ("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "=="), ("ne", "!="):
    _define_binary(getattr(operator, _name), _comparison(_sign), _MASK)
_define_binary(operator.and_, lambda builder, left, right: builder.and_(left, right))
_define_binary(operator.or_, lambda builder, left, right: builder.or_(left, right))
_define_unary(operator.invert, lambda builder, mask: builder.xor(mask, ir.Constant(mask.type, [1] * WIDTH)))
_define_unary(operator.neg, lambda builder, value: builder.fneg(value))
_define_unary(abs, lambda builder, value: _llvm(builder, "fabs", value.type, value))
type_callable(operator.getitem)(lambda context: lambda lanes, index: lanes.dtype if _common(lanes) else None)
lower_builtin(operator.getitem, _LanesType, types.Integer)(
    lambda context, builder, signature, values: builder.extract_element(*values)
)


def _elementwise(emit: Callable[[Any, Any, Any], Any]) -> Any:
    def define(typing: Any, left: Any, right: Any) -> Any:
        lanes: Any = _common(left, right)
        return lanes(left, right), lambda context, builder, signature, values: emit(
            builder, *_operands(context, builder, values, signature.args, lanes)
        )

    return intrinsic(define)


minimum = _elementwise(_selection("<"))  # each gives its second operand where either is NaN
maximum = _elementwise(_selection(">"))


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    lanes = _common(chosen, otherwise) or _LanesType(types.float32)
    return lanes(mask, chosen, otherwise), lambda context, builder, signature, values: builder.select(
        values[0], *_operands(context, builder, values[1:], signature.args[1:], lanes)
    )


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """The value in every lane, in its own precision."""
    lanes = _LanesType(value)
    return lanes(value), lambda context, builder, signature, values: _as_lanes(
        context, builder, values[0], value, lanes
    )


@intrinsic
def with_lane(typing: Any, lanes: Any, lane: Any, value: Any) -> Any:
    """The same numbers but for one."""
    return lanes(lanes, lane, value), lambda context, builder, signature, values: builder.insert_element(
        values[0], context.cast(builder, values[2], value, lanes.dtype), values[1]
    )


@intrinsic
def sqrt(typing: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda context, builder, signature, values: _llvm(builder, "sqrt", values[0].type, *values)


@intrinsic
def floor(typing: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda context, builder, signature, values: _llvm(builder, "floor", values[0].type, *values)


@intrinsic
def power_of_two(typing: Any, exponents: Any) -> Any:
    """2 to the power of whole float32 exponents between -126 and 127."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = ir.VectorType(_INT32, WIDTH)
        biased = builder.add(builder.fptosi(values[0], whole), ir.Constant(whole, [127] * WIDTH))
        return builder.bitcast(builder.shl(biased, ir.Constant(whole, [23] * WIDTH)), values[0].type)

    return exponents(exponents), emit


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        scalar = values[0].type.element
        return _llvm(builder, "vector.reduce.fadd", scalar, scalar(0), values[0], flags=("reassoc",))

    return lanes.dtype(lanes), emit


@intrinsic
def widen(typing: Any, lanes: Any) -> Any:
    wide = _LanesType(types.float64)
    return (
        wide(lanes),
        lambda context, builder, signature, values: (
            values[0] if lanes == wide else builder.fpext(values[0], context.get_value_type(wide))
        ),
    )


@intrinsic
def narrowed(typing: Any, lanes: Any) -> Any:
    """From float64 to float32."""
    narrow = _LanesType(types.float32)
    return narrow(lanes), lambda context, builder, signature, values: builder.fptrunc(
        values[0], context.get_value_type(narrow)
    )


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """The mask as an integer, with lane k in bit k."""
    return types.intp(mask), lambda context, builder, signature, values: builder.zext(
        builder.bitcast(values[0], ir.IntType(WIDTH)), cgutils.intp_t
    )


@intrinsic
def lowest_bit(typing: Any, number: Any) -> Any:
    return number(number), lambda context, builder, signature, values: builder.cttz(values[0], cgutils.true_bit)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The address of element `values[1]` of a pointer or a contiguous array."""
    memory, index = signature.args[:2]
    start = context.make_array(memory)(context, builder, values[0]).data if _is_array(memory) else values[0]
    return builder.gep(start, [context.cast(builder, values[1], index, types.intp)])


def _is_array(memory: Any) -> bool:
    return isinstance(memory, types.Array) and memory.layout == "C"


@intrinsic
def pointer(typing: Any, memory: Any, index: Any) -> Any:
    """A pointer to one element. It does not keep the array alive, so use it on a kernel's arguments only."""
    return types.CPointer(memory.dtype)(memory, index), _address


@intrinsic
def recast(typing: Any, address: Any, number: Any) -> Any:
    """The same address, as a pointer to numbers of another type."""
    kind = types.CPointer(number.instance_type)
    return kind(address, number), lambda context, builder, called, values: builder.bitcast(
        values[0], context.get_value_type(kind)
    )


@intrinsic
def load(typing: Any, memory: Any, index: Any) -> Any:
    lanes = _LanesType(memory.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        return builder.load(builder.bitcast(address, context.get_value_type(lanes).as_pointer()), align=4)

    return lanes(memory, index), emit


@intrinsic
def store(typing: Any, memory: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _as_lanes(context, builder, values[2], value, _LanesType(memory.dtype))
        address = builder.bitcast(_address(context, builder, signature, values), lanes.type.as_pointer())
        builder.store(lanes, address, align=4)
        return context.get_dummy_value()

    return types.none(memory, index, value), emit
