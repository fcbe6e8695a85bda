"""Constants that the graph computes. A run rounds those in its own way, so the importer's values are in doubt."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..rounding import Allowances, Doubt, Inputs, Precision, Tape, are_short, is_bfloat16, precision_of
from . import element_types, labels, logic
from .builder import Builder
from .doubts import as_addends, doubt_about
from .ledger import Ledger
from .masks import LOWEST_FLOAT32
from .node import Context, Typed
from .precisions import MOVING, UNROUNDED, as_stored, precision_for
from .recording import Recorder, recording
from .refusal import Refusal
from .schedule import Step
from .softmax import without_head
from .tensor import Computed, Value

Run = Callable[[Sequence[Typed | None], Context], list[Typed]]
_JUMPING = frozenset({"Cast", "CastLike", "Ceil", "Floor", "Mod", "Round", "Sign", *labels.OPERATORS, *logic.OPERATORS})
_IN_FLOAT64: dict[str, np.ufunc] = {
    "Add": np.add,
    "Div": np.divide,
    "Mul": np.multiply,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
}


def on_constants(step: Step, inputs: Sequence[Typed | None], context: Context, run: Run) -> list[Typed]:
    with recording(Recorder()):
        results = run(inputs, context)
    doubted = doubt_about(inputs, context)
    if doubted and step.operator in _JUMPING and not (step.operator in MOVING and results[0].dtype.kind == "f"):
        _refuse_if_undecided(inputs, doubted, results[0], lambda moved: run(moved, context))
        if step.operator != "Mod":
            return results
    if not any(dtype.kind == "f" and value.size for value, dtype in results):
        return results
    if not doubted and _is_unrounded(step, inputs, results[0]):
        return results
    if step.operator in UNROUNDED or step.operator == "Neg":
        doubts = [_of_moved(step, inputs, result, context) for result in results]
    else:
        first, *others = inputs
        assert first is not None
        others = [typed and _without_infinities(typed) for typed in others]
        own = replace(context, doubts={key: one for key, one in context.doubts.items() if key != id(first.value)})
        precision = precision_for(
            step, inputs, context if any(one and one.value is first.value for one in others) else own
        )

        def again(given: Typed, scratch: Context) -> list[Typed]:
            return [as_stored(step, result, precision) for result in run([given, *others], scratch)]

        doubts = _doubts_of_results([value for value, _ in results], first, precision, context, again)
    for (value, _), doubt in zip(results, doubts, strict=True):
        if any(doubt) and isinstance(value, np.ndarray):
            context.doubts[id(value)] = value, doubt  # the value stays alive, so that its id stays its own
    return results


def _without_infinities(typed: Typed) -> Typed:
    """A mask may hold minus infinity, which nothing rounds."""
    is_finite = np.isfinite(value := np.asarray(typed.value))
    return typed if is_finite.all() else Typed(np.where(is_finite, value, 1), typed.dtype)


def _is_unrounded(step: Step, inputs: Sequence[Typed | None], result: Typed) -> bool:
    """Whether a short result is the one that float64 gives, as in most arithmetic on shapes."""
    if step.operator not in _IN_FLOAT64 or step.proto.attribute:
        return False
    operands = [np.asarray(typed.value, float) for typed in inputs if typed]
    exact = _IN_FLOAT64[step.operator](*operands)
    exact = np.where(step.may_mask & (exact < LOWEST_FLOAT32), -np.inf, exact)  # as two masks add up
    largest = np.inf if result.dtype == np.float32 and not is_bfloat16(result.dtype) else 2.0**14
    sizes = np.abs(np.concatenate([np.ravel(array) for array in (exact, *operands)]))
    is_ordinary = (sizes.astype(np.float32) == sizes) & ((sizes == 0) | ((sizes > 2.0**-14) & (sizes <= largest)))
    return bool(is_ordinary.all() and np.array_equal(exact, np.asarray(result.value, float)))


def _refuse_if_undecided(
    inputs: Sequence[Typed | None],
    doubted: Sequence[tuple[np.ndarray, Doubt]],
    result: Typed,
    run: Callable[..., list[Typed]],
) -> None:
    """A jump turns the least doubt into a whole step."""
    doubt = as_addends(doubted)
    for sign in -1, 1:
        first, *others = inputs
        assert first is not None
        values = np.asarray(first.value, float)
        scale = max(float(np.abs(value).max(initial=0)) for value, _ in doubted) if others else np.abs(values)
        moved = values + sign * 2 * (doubt.absolute + doubt.relative * scale)
        with recording(Recorder()):
            other = run([Typed(moved, first.dtype), *others])[0].value
        if not np.allclose(np.asarray(other, float), np.asarray(result.value, float), rtol=0.1 * bool(others), atol=0):
            raise Refusal("a constant that the graph computes lies so near a jump that rounding decides; fold it first")


def _of_moved(step: Step, inputs: Sequence[Typed | None], result: Typed, context: Context) -> Doubt:
    doubt, value, kind = as_addends(doubt_about(inputs, context)), result.value, precision_of(result.dtype).stored
    assert isinstance(value, np.ndarray)
    if step.operator == "Range" and not are_short(value, kind.bits // 2):  # a runtime adds the step again and again
        return Doubt(doubt.relative, doubt.absolute + value.size * kind.unit * float(np.abs(value).max()))
    if step.operator in element_types.OPERATORS and inputs[0] and (any(doubt) or np.any(inputs[0].value != value)):
        is_small = bool(((np.abs(value) < kind.tiny) & (inputs[0].value != 0)).any())
        return Doubt(doubt.relative + 1.01 * kind.unit, doubt.absolute + kind.tiny * is_small)
    return doubt


def _doubts_of_results(
    values: Sequence[Value],
    first: Typed,
    precision: Precision,
    context: Context,
    run: Callable[[Typed, Context], list[Typed]],
) -> list[Doubt]:
    """Of a node on constants, by running it again with its first input as the input of a network."""
    assert isinstance(first.value, np.ndarray)
    tape, size, given = Tape(), first.value.size, np.asarray(_without_infinities(first).value, float).reshape(-1, 1)
    doubt = as_addends(doubt_about([first], context))
    reach = doubt.absolute + doubt.relative * np.abs(given)
    builder = Builder(size, context.builder.deadline)
    with recording(Recorder(tape, precision)):
        tape.record(Inputs(()), size, (), "", False)
        results = run(
            Typed(builder.variables(first.value.shape, 0), first.dtype),
            replace(context, builder=builder, ledger=Ledger()),
        )
        tensors = [without_head(result.value, builder, Ledger()) for result in results]
        slots = [tensor.recorded() if isinstance(tensor, Computed) else None for tensor in tensors]
    allowances = Allowances(tape, given - reach, given + reach, np.zeros(size, bool))
    return [
        Doubt(0.0, 0.0) if own is None else _doubt(np.ravel(value), *allowances.of(own)[:2], precision)  # type: ignore[arg-type]
        for value, own in zip(values, slots, strict=True)
    ]


def _doubt(values: np.ndarray, lower: np.ndarray, upper: np.ndarray, precision: Precision) -> Doubt:
    is_finite = np.isfinite(values)
    values = values[is_finite].astype(float)
    errors = np.maximum(upper[is_finite, 0] - values, values - lower[is_finite, 0])
    if np.isnan(errors).any():
        raise Refusal("a run may overflow in computing this constant; fold it first")
    relative = min(float((errors / np.abs(values)).max(initial=0, where=values != 0)), 256 * precision.stored.unit)
    return Doubt(relative, float((errors - relative * (1 + 1e-9) * np.abs(values)).max(initial=0)))
