"""Expands a formula into a union of boxes, each with its goals."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce

import numpy as np

from rsb.support import Deadline

from ..ball import Ball
from ..property import Goal, Region
from . import limits
from .formula import BOUND_KINDS, STRICT, UPPER, Conjunction, Row, Specification
from .products import output_column
from .refusal import Refusal

_Parts = tuple[Conjunction, ...]
_Pending = tuple[list[Conjunction], "_Pending"] | None  # a linked list of choices still to be made
_BOUNDS_PER_STEP = 1 << 19  # between looks at the deadline


@dataclass(frozen=True, eq=False, slots=True)
class _Box:
    """Entry 2i is minus the lower end of input i and entry 2i + 1 its upper end, so tighter is always smaller."""

    ends: np.ndarray
    excluded: np.ndarray
    goals: list[Goal] = field(default_factory=list)


def expand(specification: Specification, deadline: Deadline) -> tuple[Region, ...]:
    """The regions in file order. Disjuncts with the same box share a region, and empty boxes are left out."""
    cases = _affordable_cases(specification, deadline)
    size = 2 * len(specification.integer)
    everything = _Box(np.full(size, np.inf), np.zeros(size, dtype=bool))
    common = _tightened(everything, (specification.formula,), deadline)
    regions: dict[bytes, _Box] = {}
    boxes: dict[_Parts, _Box | None] = {}
    goals: dict[_Parts, Goal] = {}
    for bounding, constraining in cases:
        deadline.check()
        if bounding not in boxes:
            tight = _tightened(common, bounding, deadline)
            derive_missing_ends(tight.ends, specification.formula.rows, deadline)
            if _is_empty(tight, specification.integer):
                boxes[bounding] = None
            else:
                _require_finite(tight, specification)
                digest = hashlib.sha256(tight.ends.tobytes() + tight.excluded.tobytes()).digest()
                boxes[bounding] = regions.setdefault(digest, tight)
        if box := boxes[bounding]:
            if constraining not in goals:
                goals[constraining] = _goal(constraining, specification, deadline)
            box.goals.append(goals[constraining])
    boxes.clear()
    # Each box is let go as its region is made, so that the two never fill memory together.
    return tuple(_region(regions.pop(digest), specification.ball, deadline) for digest in list(regions))


def hull(specification: Specification, deadline: Deadline) -> np.ndarray:
    """The ends, laid out as in a _Box, of a box that holds every region. Some may be infinite."""
    size, formula = 2 * len(specification.integer), specification.formula
    box = _tightened(_Box(np.full(size, np.inf), np.zeros(size, dtype=bool)), (formula,), deadline)
    for branches in formula.choices:
        if all(branch.bound_codes for branch in branches):
            box.ends[:] = reduce(np.maximum, (_tightened(box, (branch,), deadline).ends for branch in branches))
    derive_missing_ends(box.ends, formula.rows, deadline)
    return box.ends


def _cases(formula: Conjunction, deadline: Deadline) -> Iterator[tuple[_Parts, _Parts]]:
    """For each disjunct, the conjunctions below the root that give it bounds, and all those that give it rows."""
    stack: list[tuple[Conjunction, _Parts, _Parts, _Pending]] = [(formula, (), (), None)] if formula.cases else []
    while stack:
        deadline.check()
        part, bounding, constraining, pending = stack.pop()
        if part.bound_codes and part is not formula:
            bounding += (part,)
        if part.rows:
            constraining += (part,)
        for choice in reversed(part.choices):
            pending = (choice, pending)
        if pending is None:
            yield bounding, constraining
        else:
            branches, pending = pending
            stack.extend((branch, bounding, constraining, pending) for branch in reversed(branches))


def _affordable_cases(specification: Specification, deadline: Deadline) -> list[tuple[_Parts, _Parts]]:
    """All the cases, or a refusal before any array is made."""
    input_size = len(specification.integer)
    boxes: dict[_Parts, _Parts] = {}
    goals: dict[_Parts, _Parts] = {}
    names_inputs: dict[Conjunction, bool] = {}
    cases = []
    numbers = 0
    for bounding, constraining in _cases(specification.formula, deadline):
        if bounding not in boxes:
            numbers += max(2 * input_size, sum(len(part.bound_codes) for part in bounding))
        if constraining not in goals:
            for part in constraining:
                if part not in names_inputs:
                    names_inputs[part] = any(max(row.variables) >= 0 for row in part.rows)
            width = specification.columns + 1 + input_size * any(names_inputs[part] for part in constraining)
            numbers += width * sum(len(part.rows) for part in constraining)
        if numbers > limits.MAX_STORED_NUMBERS:
            raise Refusal(f"the boxes and goals need more than {limits.MAX_STORED_NUMBERS:,} numbers")
        cases.append((boxes.setdefault(bounding, bounding), goals.setdefault(constraining, constraining)))
    return cases


def _tightened(box: _Box, parts: _Parts, deadline: Deadline) -> _Box:
    ends, excluded = box.ends.copy(), box.excluded.copy()
    for part in parts:
        for start in range(0, len(part.bound_codes), _BOUNDS_PER_STEP):
            deadline.check()
            codes = np.asarray(part.bound_codes[start : start + _BOUNDS_PER_STEP], dtype=np.intp)
            values = np.asarray(part.bound_values[start : start + _BOUNDS_PER_STEP])
            is_upper = codes & UPPER
            slots = codes // BOUND_KINDS * 2 + is_upper
            values = np.where(is_upper, values, -values)
            excluded[slots[values < ends[slots]]] = False
            np.minimum.at(ends, slots, values)
            excluded[slots[(codes & STRICT).astype(bool) & (values == ends[slots])]] = True
    ends += 0.0  # so that -0.0 and 0.0 give the same box
    return _Box(ends, excluded)


def derive_missing_ends(ends: np.ndarray, rows: list[Row], deadline: Deadline) -> None:
    """From the constraints between inputs that every disjunct has: x ≤ y gives x the upper end of y."""
    missing = len(ends) + 1
    while 0 < (left := int((ends == np.inf).sum())) < missing:
        missing = left
        for row in rows:
            deadline.check()
            if min(row.variables) >= 0:
                _derive_from(row, ends)


def _derive_from(row: Row, ends: np.ndarray) -> None:
    terms = zip(row.variables, row.coefficients, strict=True)
    # Each term is least at one end, and the row limits its other end.
    weights = {2 * variable + (factor < 0): Fraction(abs(factor)) for variable, factor in terms}
    unbounded = [slot for slot in weights if ends[slot] == np.inf]
    wanted = [slot for slot in unbounded or weights if ends[slot ^ 1] == np.inf]
    if len(unbounded) > 1 or not wanted:
        return
    shares = {slot: weight * Fraction(ends[slot]) for slot, weight in weights.items() if slot not in unbounded}
    room = Fraction(row.relaxed_limit) + sum(shares.values())
    for slot in wanted:
        end = (room - shares.get(slot, 0)) / weights[slot]
        with suppress(OverflowError):  # then the end stays missing
            ends[slot ^ 1] = float(end) if float(end) >= end else math.nextafter(float(end), math.inf)


def _is_empty(box: _Box, integer: np.ndarray) -> bool:
    ends, excluded = box.ends, box.excluded
    if integer.any():
        whole = np.repeat(integer, 2)
        ends = np.where(whole, np.where(excluded, np.ceil(ends) - 1, np.floor(ends)), ends)
        excluded = excluded & ~whole
    lower, upper = -ends[::2], ends[1::2]
    return bool(np.where(excluded[::2] | excluded[1::2], lower >= upper, lower > upper).any())


def _require_finite(box: _Box, specification: Specification) -> None:
    widest = int(box.ends.argmax())
    if box.ends[widest] == np.inf:
        name, line = specification.declaration(widest // 2)
        side = "upper" if widest % 2 else "lower"
        raise Refusal(f"{name} has no {side} bound; every input needs both bounds in every disjunct", line)


def _goal(parts: _Parts, specification: Specification, deadline: Deadline) -> Goal:
    rows = [row for part in parts for row in part.rows]
    outputs = np.zeros((len(rows), specification.columns))
    ends, strict = np.empty(len(rows)), np.empty(len(rows), dtype=bool)
    inputs = None
    for number, row in enumerate(rows):
        deadline.check()
        ends[number], strict[number] = row.relaxed_limit, row.strict
        for variable, coefficient in zip(row.variables, row.coefficients, strict=True):
            if variable < 0:
                outputs[number, output_column(variable, specification.first_product)] = coefficient
                continue
            if inputs is None:
                inputs = np.zeros((len(rows), len(specification.integer)))
            inputs[number, variable] = coefficient
    written = np.array([row.limit for row in rows]) if any(row.slack for row in rows) else None
    return Goal(outputs, ends, strict, inputs, written_limits=written)


def _region(box: _Box, ball: Ball | None, deadline: Deadline) -> Region:
    deadline.check()
    lower_open, upper_open = (side.copy() if side.any() else None for side in (box.excluded[::2], box.excluded[1::2]))
    return Region(0.0 - box.ends[::2], box.ends[1::2].copy(), tuple(box.goals), lower_open, upper_open, ball)
