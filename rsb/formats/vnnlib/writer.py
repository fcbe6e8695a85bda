"""Writes a Property as VNN-LIB 1.0, in the plainest form that holds it."""

import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from rsb.support import replace_file

from ..ball import Ball
from ..property import Goal, Property, Region


def write_property(prop: Property, path: str | Path) -> None:
    """Writes a file that reads back with the same numbers, gzipped if its name ends in `.gz`."""
    data = "".join(f"{line}\n" for line in _lines(prop)).encode()
    path = Path(path)
    replace_file(path, gzip.compress(data, mtime=0) if path.suffix.lower() == ".gz" else data)


def _lines(prop: Property) -> Iterator[str]:
    for index, is_integer in enumerate(prop.integer):
        yield f"(declare-const X_{index} {'Int' if is_integer else 'Real'})"
    yield ""
    for index in range(prop.output_size):
        yield f"(declare-const Y_{index} Real)"
    yield ""
    regions = [region for region in prop.regions if region.goals]
    if not regions:
        yield from _asserts([_bounds(Region(np.ones(prop.input_size), np.zeros(prop.input_size), ()))])
        return
    boxes = [_bounds(region) for region in regions]
    goals = [[_rows(goal) for goal in region.goals] for region in regions]
    # Beside other goals, one with no rows would be an empty `and`, so it is written with its box.
    if all(others == goals[0] for others in goals) and (len(goals[0]) == 1 or all(goals[0])):
        yield from _asserts(boxes)
        yield ""
        yield from _asserts(goals[0])
    else:
        yield from _asserts([box + rows for box, own in zip(boxes, goals, strict=True) for rows in own])


def _asserts(branches: list[list[str]]) -> Iterable[str]:
    if len(branches) == 1:
        return [f"(assert {comparison})" for comparison in branches[0]]
    return ["(assert (or", *(f"    (and {' '.join(branch)})" for branch in branches), "))"]


def _bounds(region: Region) -> list[str]:
    bounds = []
    for index, (lower, upper) in enumerate(zip(region.lower, region.upper, strict=True)):
        above = ">" if region.lower_open is not None and region.lower_open[index] else ">="
        below = "<" if region.upper_open is not None and region.upper_open[index] else "<="
        bounds += [f"({below} X_{index} {_number(upper)})", f"({above} X_{index} {_number(lower)})"]
    return [*bounds, _ball(region.ball)] if region.ball else bounds


def _ball(ball: Ball) -> str:
    own = np.flatnonzero(ball.weight)
    terms = (f"(* {_number(ball.weight[index])} (- X_{index} {_number(ball.centre[index])}))" for index in own)
    return f"(<= (+ {' '.join(f'(abs {term})' if ball.order == 1 else f'(* {term} {term})' for term in terms)}) 1.0)"


def _rows(goal: Goal) -> list[str]:
    rows = []
    for row, (limit, strict) in enumerate(zip(goal.limits, goal.strict, strict=True)):
        terms = _terms("Y", goal.outputs[row]) + ([] if goal.inputs is None else _terms("X", goal.inputs[row]))
        rows.append(_comparison(sorted(terms, key=lambda term: term[0]), limit, "" if strict else "="))
    return rows


def _terms(letter: str, coefficients: np.ndarray) -> list[tuple[float, str]]:
    return [(float(coefficients[index]), f"{letter}_{index}") for index in np.flatnonzero(coefficients)]


def _comparison(terms: list[tuple[float, str]], limit: float, or_equal: str) -> str:
    match terms:
        case [(-1, larger), (1, smaller)] if limit == 0:
            return f"(>{or_equal} {larger} {smaller})"
        case [(-1, name)]:
            return f"(>{or_equal} {name} {_number(-limit)})"
    products = [name if factor == 1 else f"(* {_number(factor)} {name})" for factor, name in terms] or ["0.0"]
    total = products[0] if len(products) == 1 else f"(+ {' '.join(products)})"
    return f"(<{or_equal} {total} {_number(limit)})"


def _number(value: float) -> str:
    if not np.isfinite(value):
        raise ValueError(f"VNN-LIB cannot hold the number {value}")
    # SMT-LIB has no exponents, and a float32 needs all its float64 digits to read back the same.
    return np.format_float_positional(float(value) + 0.0, unique=True, trim="0")
