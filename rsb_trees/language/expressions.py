"""Expressions and assignments: resolving names, checking types, unrolling loops and folding constants."""

import math
from collections import ChainMap
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ..model import BOOLEAN, INT, LARGEST_INTEGER, REAL, STATUSES, Assign, Expression, Value, constant
from .operators import ALIKE, NUMBER, OPERATORS, TEMPORAL
from .syntax import Mistake, Syntax

UNROLLED_TERMS = 500_000
DEPTH, WRITTEN_OUT_TERMS = 80, 5_000_000

Meaning = Expression | list[Expression]  # a list for an array


@dataclass
class Budget:
    left: int = UNROLLED_TERMS

    def spend(self, place: Syntax, terms: int = 1) -> None:
        self.left -= terms
        if self.left < 0:
            raise Mistake(
                place, f"with its loops, arrays and subtrees unrolled, the file passes {UNROLLED_TERMS:,} terms"
            )


@dataclass(frozen=True)
class Scope:
    enumerations: list[str]
    names: ChainMap[str, Meaning] = field(default_factory=ChainMap)
    budget: Budget = field(default_factory=Budget)
    logic: str | None = None  # of the specification that is being read
    nodes: dict[str, int] = field(default_factory=dict)  # how many nodes have each name

    def within(self, names: dict[str, Meaning]) -> "Scope":
        return replace(self, names=self.names.new_child(names))

    def one(self, syntax: Syntax, kind: str | None = None) -> Expression:
        if len(found := self.several([syntax])) != 1:
            raise Mistake(syntax, f"one value is needed here, but the loop gives {len(found)}")
        return converted(found[0], kind, syntax) if kind else found[0]

    def several(self, syntaxes: list[Syntax]) -> list[Expression]:
        """A loop's values are spliced into the list."""
        found = []
        for syntax in syntaxes:
            self.budget.spend(syntax)
            if syntax.data == "loop":
                name, domain, condition, body = syntax.children
                for value in self._loop_values(domain):
                    if (inner := self.within({str(name): constant(value)})).value(condition, BOOLEAN):
                        found += inner.several([body])
            else:
                found.append(expression := self._single(syntax))
                if expression.extent[0] > DEPTH or expression.extent[1] > WRITTEN_OUT_TERMS:
                    raise Mistake(syntax, f"written out, this passes a depth of {DEPTH} or {WRITTEN_OUT_TERMS:,} terms")
        return found

    def value(self, syntax: Syntax, kind: str | None = None) -> Value:
        if (expression := self.one(syntax, kind)).operator != "const":
            raise Mistake(syntax, "a constant is needed here")
        return expression.value

    def whole(self, syntax: Syntax, least: float = -math.inf) -> int:
        if (value := int(self.value(syntax, INT))) < least:
            raise Mistake(syntax, f"this must be at least {least}, not {value}")
        return value

    def values(self, syntax: Syntax) -> list[Expression]:
        """Of a set: constants of one kind."""
        found = alike(self.several(syntax.children), syntax)
        if any(expression.operator != "const" for expression in found):
            raise Mistake(syntax, "constants are needed here")
        return found

    def assign(self, syntax: Syntax, kind: str) -> Assign:
        *pairs, last = syntax.children
        conditions = [*(self.one(case.children[0], BOOLEAN) for case in pairs[::2]), constant(True)]
        results = [self._options(result, kind) for result in (*pairs[1::2], last)]
        return Assign(tuple(zip(conditions, results, strict=True)))

    def elementwise(self, syntax: Syntax, kind: str, length: int) -> list[Assign]:
        self.budget.spend(syntax, length)
        if syntax.data == "assign":
            return [self.assign(syntax, kind)] * length
        name, *pairs, fallback = syntax.children
        assigns = []
        for place in range(length):
            inner = self.within({str(name): constant(place)})
            cases = zip(pairs[::2], pairs[1::2], strict=True)
            chosen = next((assign for case, assign in cases if inner.value(case.children[0], BOOLEAN)), fallback)
            assigns.append(inner.assign(chosen, kind))
        return assigns

    def _options(self, result: Syntax, kind: str) -> tuple[Expression, ...]:
        if ends := self._range(result, kind):
            low, high = (self.value(end, kind) for end in ends)
            if kind not in (INT, REAL) or low > high:  # type: ignore[operator]
                raise Mistake(result, f"there is no {kind} from {low} to {high}")
            return (constant(low) if low == high else Expression("between", kind, (constant(low), constant(high))),)
        if not (options := self.several(result.children)):
            raise Mistake(result, "the loop leaves no value to choose")
        return tuple(converted(option, kind, result) for option in options)

    def _range(self, result: Syntax, kind: str) -> list[Syntax] | None:
        """The ends of a result that is a whole range, which is never unrolled and so may be of any size."""
        first, *others = result.children
        if not others and first.data == "call" and first.children[0] == "between" and len(first.children) == 4:
            return first.children[2:]
        if not others and first.data == "loop" and kind == INT:
            name, domain, condition, body = first.children
            is_plain = body.children == [name, None] and condition.children == ["True", None]
            return domain.children if is_plain and domain.data == "span" else None
        return None

    def _loop_values(self, domain: Syntax) -> list[Value]:
        if domain.data == "set":
            return [expression.value for expression in self.values(domain)]
        low, high = map(self.whole, domain.children)
        self.budget.spend(domain, max(high - low, 0))
        return list(range(low, high + 1))

    def _single(self, syntax: Syntax) -> Expression:
        first = syntax.children[0]
        match syntax.data:
            case "number":
                number = float(first)
                is_whole = first.lstrip("+-").isdigit()
                return _checked(int(number) if is_whole and math.isfinite(number) else number, syntax)
            case "string" if first[1:-1] not in self.enumerations:
                raise Mistake(syntax, f"{first:.60} is not among the enumerations")
            case "string":
                return constant(first[1:-1])
            case "name":
                if isinstance(meaning := self._meaning(syntax), list):
                    raise Mistake(syntax, f"{first} is an array; read it as (index, {first}, 0)")
                return meaning
            case "index":
                if first.data != "name" or not isinstance(elements := self._meaning(first), list):
                    raise Mistake(syntax, "index needs the name of an array")
                place = self.one(syntax.children[1], INT)
                if place.operator == "const" and place.value in range(len(elements)):
                    return elements[place.value]
                self.budget.spend(syntax, len(elements) // 10)
                return Expression("index", elements[0].kind, (place, *elements))
        return self._call(syntax)

    def _meaning(self, syntax: Syntax) -> Meaning:
        name, at = syntax.children
        if name not in self.names:
            if name.lower() in ("true", "false"):
                return constant(name.lower() == "true")
            if name in self.enumerations:
                return constant(str(name))
            raise Mistake(name, f"unknown name {name}")
        meaning = self.names[name]
        if at is None:
            return meaning
        if self.logic is None:
            raise Mistake(name, "`at` belongs in a specification")
        stage = self.whole(at)
        return [replace(one, at=stage) for one in meaning] if isinstance(meaning, list) else replace(meaning, at=stage)

    def _call(self, syntax: Syntax) -> Expression:
        name, bounds, rest = str(syntax.children[0]), syntax.children[1], syntax.children[2:]
        if name in ("active", *STATUSES) and self.logic:
            node = str(rest[0].children[0])
            if len(rest) > 1 or self.nodes.get(node) != 1:
                raise Mistake(
                    syntax, f"{name} needs the name of one node; {self.nodes.get(node, 0)} are called {node:.60}"
                )
            return Expression("status", BOOLEAN, value=(name, node))
        arguments, temporal = self.several(rest), TEMPORAL[self.logic or "INVARSPEC"]
        if name not in (*OPERATORS, *temporal, "if"):
            raise Mistake(syntax, _why_unknown(name))
        arity = 3 if name == "if" else temporal.get(name) or OPERATORS[name].arity
        if (bounds is not None) != name.endswith("_bounded"):
            raise Mistake(syntax, f"{name} {'takes no' if bounds else 'needs its'} bounds")
        if len(arguments) != (arity or len(arguments)):
            raise Mistake(syntax, f"{name} takes {arity} values, not {len(arguments)}")
        if name in temporal:
            ends = bounds and tuple(self.whole(end, 0) for end in bounds.children)
            if ends and ends[0] > ends[1]:
                raise Mistake(syntax, f"{name} has no tick from {ends[0]} to {ends[1]}")
            return Expression(
                name, BOOLEAN, tuple(converted(a, BOOLEAN, syntax) for a in arguments), ends, temporal=True
            )
        has_temporal = any(argument.temporal for argument in arguments)
        if has_temporal and (name == "if" or OPERATORS[name][1:3] != (BOOLEAN, BOOLEAN)):
            raise Mistake(syntax, f"{name} cannot take a temporal formula")
        if name == "if":
            condition, branches = converted(arguments[0], BOOLEAN, syntax), alike(arguments[1:], syntax)
            if condition.operator == "const":
                return branches[not condition.value]
            return Expression(name, branches[0].kind, (condition, *branches))
        return _applied(name, arguments, has_temporal, syntax)


def _applied(name: str, arguments: list[Expression], temporal: bool, place: Syntax) -> Expression:
    _, takes, gives, apply = OPERATORS[name]
    if takes in (NUMBER, ALIKE):
        arguments = alike(arguments, place)
        kind = arguments[0].kind
        if takes == NUMBER and kind not in (INT, REAL):
            raise Mistake(place, f"{name} takes numbers, not {kind}")
        takes, gives = REAL if gives == REAL else kind, kind if gives == NUMBER else gives
    arguments = [converted(argument, takes, place) for argument in arguments]
    if all(argument.operator == "const" for argument in arguments):
        with suppress(ArithmeticError, ValueError):  # it may stand in a branch that is never taken
            return _checked(apply(*(argument.value for argument in arguments)), place)
    return Expression(name, gives, tuple(arguments), temporal=temporal)


def _checked(value: Value, place: Syntax) -> Expression:
    if not isinstance(value, str) and not abs(value) < (math.inf if isinstance(value, float) else LARGEST_INTEGER):
        raise Mistake(place, "the number is too large; an integer must stay below 2^53")
    return constant(value)


def _why_unknown(name: str) -> str:
    if name == "between":
        return "(between, low, high) must be the whole of a result"
    homes = [logic for logic, names in TEMPORAL.items() if name in names] + ["specification"] * (
        name in ("active", *STATUSES)
    )
    return f"{name} belongs in a {homes[0]}" if homes else f"unknown operator {name}"


def converted(expression: Expression, kind: str, place: Syntax) -> Expression:
    if (expression.kind, kind) == (INT, REAL):
        is_constant = expression.operator == "const"
        return constant(float(expression.value)) if is_constant else Expression("real", REAL, (expression,))
    if expression.kind != kind:
        raise Mistake(place, f"{kind} is needed here, not {expression.kind}")
    return expression


def alike(expressions: list[Expression], place: Syntax) -> list[Expression]:
    if not expressions:
        raise Mistake(place, "the loop gives no value")
    kinds = [expression.kind for expression in expressions]
    return [converted(expression, REAL if REAL in kinds else kinds[0], place) for expression in expressions]
