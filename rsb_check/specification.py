"""VNN-LIB 1.0, as a union of boxes with goals. Terms are exact, and each result stands for its nearest float64."""

import re
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise, product
from math import isfinite, prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .rejection import Rejected, read_bytes, require, require_room, within
from .tensors import moderate

_MOST_BYTES, _MOST_CASES, _MOST_ROWS, _MOST_BITS = 200_000_000, 200_000, 20_000_000, 8192
_TOKEN = re.compile(r"""\([^();"|]*+\)|;[^\r\n]*|"[^"]*"|\|[^|]*\||[^\s();"|]+|\S""")
_NUMBER = re.compile(r"[-+]?(?:\d{1,400}+(?:\.\d{0,1100}+)?|\.\d{1,1100}+)(?:e[-+]?\d{1,3})?", re.ASCII)
_OPPOSITES = {"<=": ">", "<": ">=", ">=": "<", ">": "<="}
_IGNORED = ("set-logic", "set-info", "set-option", "get-info", "get-model", "get-value", "echo")
_CONSTANT = -1


class Row(NamedTuple):
    """The sum of the terms is at most the limit. A column is an output, or after those an input."""

    terms: tuple[tuple[int, float], ...]
    limit: float
    is_strict: bool = False


class Region(NamedTuple):
    ends: np.ndarray  # [2, inputs]: the lower ends, and minus the upper ones, so that tighter is always larger
    goals: list[list[Row]]  # a point is unsafe if it meets all rows of one


def read_specification(path: str | Path, inputs: int, outputs: int) -> list[Region]:
    """Raises Rejected for what it cannot read."""
    with within(path):
        names = [f"y_{index}" for index in range(outputs)] + [f"x_{index}" for index in range(inputs)]
        formulas = _Formulas({name: column for column, name in enumerate(names)}, outputs)
        common, choices, declared, has_ended = list[Row](), [], set(), False
        for head, *rest in _commands(read_bytes(Path(path), _MOST_BYTES).decode("utf-8-sig").lower()):
            if head == "assert" and len(rest) == 1 and not has_ended:
                if len(cases := formulas.cases(rest[0], True)) == 1:
                    common += cases[0]
                else:
                    choices.append(cases)
            elif head in ("declare-const", "declare-fun"):
                require(rest[1:] in (["real"], [[], "real"]), f"{rest[0]} is not Real, which certificates need")
                declared.add(rest[0])
            elif head in ("check-sat", "exit"):
                has_ended = True
            else:
                require(head in _IGNORED, f"certificates do not cover the command {head}")
        require(declared == set(names), f"it does not declare the network's {inputs} inputs and {outputs} outputs")
        return _regions(common, formulas.together(choices), inputs, outputs)


def _commands(text: str) -> list[Any]:
    stack: list[list[Any]] = [[]]
    for token in _TOKEN.findall(text):
        if token == "(":
            stack[-1].append(inner := list[Any]())
            stack.append(inner)
        elif token == ")":
            require(stack.pop() is not None and stack, "a bracket closes nothing")
        elif token[0] == "(":  # a list of words, taken whole for speed
            stack[-1].append(token[1:-1].split())
        elif token[0] != ";":
            stack[-1].append(token)
    require(len(stack) == 1, "a bracket is never closed")
    return stack[0]


@dataclass
class _Formulas:
    columns: dict[str, int]
    outputs: int
    rows: int = 0  # that have been copied into cases

    def together(self, choices: list[list[list[Row]]]) -> list[list[Row]]:
        require((count := prod(map(len, choices))) <= _MOST_CASES, f"it has more than {_MOST_CASES:,} cases")
        self.rows += count * sum(1 + max(map(len, cases), default=0) for cases in choices)
        require(self.rows <= _MOST_ROWS, "its cases have too many comparisons")
        return [[row for case in chosen for row in case] for chosen in product(*choices)]

    def cases(self, formula: Any, holds: bool) -> list[list[Row]]:
        """The ways in which the formula holds, or else fails. Each is some rows that are all met."""
        if isinstance(formula, str):
            require(formula in ("true", "false"), "a word stands in the place of a formula")
            return [[]] if (formula == "true") == holds else []
        head, *rest = formula
        if head in ("<=", "<", ">=", ">") and len(rest) == 2:
            return self._comparison(head if holds else _OPPOSITES[head], *rest)
        if head == "not" and len(rest) == 1:
            return self.cases(rest[0], not holds)
        if head in ("and", "or") and rest:
            parts = [self.cases(part, holds) for part in rest]
        else:
            require(head in ("=", *_OPPOSITES) and len(rest) > 1, f"certificates do not cover the formula {head}")
            relations = [one if holds else _OPPOSITES[one] for one in (("<=", ">=") if head == "=" else (head,))]
            parts = [self._comparison(relation, *sides) for sides in pairwise(rest) for relation in relations]
        if len(parts) > 1 and (head != "or") == holds:
            return self.together(parts)
        return [case for part in parts for case in part]

    def _comparison(self, relation: str, left: Any, right: Any) -> list[list[Row]]:
        sign, is_strict = 1 if relation[0] == "<" else -1, len(relation) == 1
        if type(left) is type(right) is str and left in self.columns and _NUMBER.fullmatch(right):  # nearly all
            require(isfinite(number := float(right)), "a number is too large")
            return [[Row(((self.columns[left], sign),), sign * number, is_strict)]]
        terms = self._linear(["-", left, right] if sign > 0 else ["-", right, left])
        limit = -terms.pop(_CONSTANT, Fraction(0))
        if not terms:
            return [[]] if limit > 0 or (limit == 0 and not is_strict) else []
        scale = abs(terms[min(terms)]) if len(terms) == 1 and min(terms) >= self.outputs else 1
        rounded = tuple((column, float(terms[column] / scale)) for column in sorted(terms))
        moderate([weight for column, weight in rounded if column < self.outputs])
        return [[Row(rounded, float(limit / scale), is_strict)]]

    def _linear(self, term: Any) -> dict[int, Fraction]:
        """By column, with no zeros."""
        if isinstance(term, str):
            require(term in self.columns or _NUMBER.fullmatch(term), f"{term} is no variable and no number")
            total = {self.columns[term]: Fraction(1)} if term in self.columns else {_CONSTANT: Fraction(term)}
            return {column: value for column, value in total.items() if value}
        head, total, *parts = term[0], *map(self._linear, term[1:])
        require(head in ("+", "-", "*") or (head == "/" and parts), f"certificates do not cover the term {head}")
        if head == "-" and not parts:
            total, parts = {}, [total]
        for part in parts:
            if head in "+-":
                part = {column: total.get(column, 0) + (one if head == "+" else -one) for column, one in part.items()}
            else:
                total, part = (part, total) if head == "*" and part.keys() - {_CONSTANT} else (total, part)
                require(not part.keys() - {_CONSTANT}, "certificates do not cover products of variables")
                factor = part.get(_CONSTANT, Fraction(0)) ** (1 if head == "*" else -1)
                part = {column: value * factor for column, value in total.items()}
            sizes = (max(abs(value.numerator), value.denominator).bit_length() for value in part.values())
            require(max(sizes, default=0) <= _MOST_BITS, "a constant has too many digits")
            total |= part
        return {column: value for column, value in total.items() if value}


def _regions(common: list[Row], cases: list[list[Row]], inputs: int, outputs: int) -> list[Region]:
    def narrowed(ends: np.ndarray, is_open: np.ndarray, rows: list[Row]) -> tuple[np.ndarray, np.ndarray, list[Row]]:
        ends, is_open, others = ends.copy(), is_open.copy(), []
        for row in rows:
            if len(row.terms) > 1 or row.terms[0][0] < outputs:
                others.append(row)
            elif (-row.limit, row.is_strict) > (
                ends.item(place := (int(row.terms[0][1] > 0), row.terms[0][0] - outputs)),
                is_open.item(place),
            ):
                ends[place], is_open[place] = -row.limit, row.is_strict
        return ends, is_open, others

    *box, shared = narrowed(np.full((2, inputs), -np.inf), np.zeros((2, inputs), bool), common)
    require_room(len(cases) * (inputs + len(shared)))
    regions: dict[bytes, Region] = {}
    for case in cases:
        ends, is_open, rows = narrowed(box[0], box[1], case)
        if not np.where(is_open.any(axis=0), ends[0] >= -ends[1], ends[0] > -ends[1]).any():
            if len(unbounded := np.flatnonzero(~np.isfinite(ends).all(axis=0))):
                raise Rejected(f"X_{unbounded[0]} needs both bounds written out in every case, for a certificate")
            regions.setdefault(ends.tobytes(), Region(ends, [])).goals.append(shared + rows)
    return list(regions.values())
