"""Expressions: resolving names, checking types, unrolling loops and folding constants."""

import math
from collections import ChainMap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ..model import BOOLEAN, INT, LARGEST_INTEGER, REAL, STATUSES, Assign, Define, Expression, Value, constant
from .operators import ALIKE, NUMBER, OPERATORS, TEMPORAL
from .syntax import NO_HYPERSAFETY, Mistake, Syntax, bare_word

UNROLLED_TERMS = 500_000
DEPTH, WRITTEN_OUT_TERMS = 80, 5_000_000

Meaning = Expression | list[Expression] | str  # a list for an array, and a name for a node that a loop has reached


class Unfinished(list[Expression]):
    """An array that is being declared: the elements before the one whose value is being read."""

    def __init__(self, name: str, filler: Expression) -> None:
        """`filler` is any constant of the array's kind, and stands for the value of a read that fails."""
        self.name, self.filler = name, filler

    def element(self, place: Expression) -> Expression:
        """Fails outside those elements, but only when worked out: it may stand in a branch that is never taken."""
        checked = Expression("place", INT, (place, constant(len(self))), self.name)
        offered = self if self and place.operator != "const" else [self.filler]
        return Expression("index", self.filler.kind, (checked, *offered))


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
    owned: dict[str, dict[str, Meaning]] = field(default_factory=dict)  # each local variable, by its leaf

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
                iteration, body = syntax.children
                found += [value for inner in self.rounds(iteration) for value in inner.several([body])]
                continue
            for expression in self._first_match(syntax) if syntax.data == "case_loop" else [self._single(syntax)]:
                if expression.extent[0] > DEPTH or expression.extent[1] > WRITTEN_OUT_TERMS:
                    raise Mistake(syntax, f"written out, this passes a depth of {DEPTH} or {WRITTEN_OUT_TERMS:,} terms")
                found.append(expression)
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

    def rounds(self, iteration: Syntax) -> Iterator["Scope"]:
        """A scope for each value of a loop's variable that passes its `such_that`."""
        name, reverse, domain, condition = iteration.children
        meanings = self._loop_values(domain)
        for meaning in meanings if reverse is None else reversed(meanings):
            if (inner := self.within({str(name): meaning})).value(condition, BOOLEAN):
                yield inner

    def _loop_values(self, domain: Syntax) -> list[Meaning]:
        if domain.data == "set":
            return [meaning for member in domain.children for meaning in self._members(member)]
        low, high = map(self.whole, domain.children)
        self.budget.spend(domain, max(high - low, 0))
        return list(map(constant, range(low, high + 1)))

    def _members(self, syntax: Syntax) -> list[Meaning]:
        """A loop may also run over variables, arrays and nodes."""
        self.budget.spend(syntax)
        if (text := bare_word(syntax)) in self.nodes and text not in self.names and text not in self.enumerations:
            return [str(text)]
        return [self._meaning(*syntax.children)] if syntax.data == "name" else [*self.several([syntax])]

    def _first_match(self, syntax: Syntax) -> list[Expression]:
        """One list of cases, since nested ifs would pass the limit on depth."""
        iteration, test, value, otherwise = syntax.children
        tests, values, last = [], [], (self, otherwise)
        for inner in self.rounds(iteration):
            if (holds := inner.one(test, BOOLEAN)).operator != "const":
                tests.append(holds)
                values.append(inner.one(value))
            elif holds.value:
                last = inner, value
                break
        if not tests:
            return last[0].several([last[1]])
        values = alike([*values, last[0].one(last[1])], syntax)
        if any(part.temporal for part in (*tests, *values)):
            raise Mistake(syntax, "case_loop cannot take a temporal formula")
        cases = tuple((holds, (result,)) for holds, result in zip((*tests, constant(True)), values, strict=True))
        return [Expression("define", values[0].kind, value=Define("case_loop", Assign(cases)))]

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
                if isinstance(meaning := self._meaning(*syntax.children), list):
                    raise Mistake(syntax, f"{first} is an array; read it as (index, {first}, 0)")
                if isinstance(meaning, str):
                    raise Mistake(syntax, f"{first} is the node {meaning}, and has no value")
                return meaning
            case "index":
                elements, place = self._array(*syntax.children[:-1]), self.one(syntax.children[-1], INT)
                if place.operator == "const" and place.value in range(len(elements)):
                    return elements[place.value]
                self.budget.spend(syntax, len(elements) // 10)
                if isinstance(elements, Unfinished):
                    return elements.element(place)
                return Expression("index", elements[0].kind, (place, *elements))
        return self._call(syntax)

    def _array(self, syntax: Syntax, *where: Syntax) -> list[Expression]:
        """In an `index`, a node and a stage may follow the array with no `node` or `at` before them."""
        if len(where) > 2:
            raise Mistake(syntax, NO_HYPERSAFETY)
        if syntax.data == "call" and syntax.children[0] == "if" and len(syntax.children) == 5:
            return self._array(syntax.children[3 if self.value(syntax.children[2], BOOLEAN) else 4], *where)
        if syntax.data == "name":
            name, *own = syntax.children
            if isinstance(meaning := self._meaning(name, *where, *own[len(where) :]), list):
                return meaning
        raise Mistake(syntax, "index needs the name of an array")

    def _node(self, syntax: Syntax) -> str:
        node = bare_word(syntax)
        if node is None or (syntax.data == "name" and node in self.names and node not in self.nodes):
            bound = self.names.get(node or "")
            node = bound if isinstance(bound, str) else str(self.value(syntax))
        if self.nodes.get(node) != 1:
            raise Mistake(syntax, f"the name of one node is needed; {self.nodes.get(node, 0)} are called {node:.60}")
        return node

    def _meaning(self, name: Syntax, owner: Syntax | None = None, at: Syntax | None = None) -> Meaning:
        if self.logic is None and (owner or at):
            raise Mistake(name, "a variable's node and stage belong in a specification")
        node = owner and self._node(owner)
        if name in self.names:
            meaning = self.names[name]
        elif name in self.owned and self.logic:
            if node not in self.owned[name]:
                leaves = ", ".join(self.owned[name]) or "none"
                raise Mistake(name, f"{name} is local, so write `{name} node LEAF`; leaves that have it: {leaves:.200}")
            meaning = self.owned[name][node]
        elif name.lower() in ("true", "false"):
            return constant(name.lower() == "true")
        elif name in self.enumerations:
            return constant(str(name))
        elif name in self.owned:
            raise Mistake(name, f"{name} is local, so only an action that lists it in local_variables can read it")
        else:
            raise Mistake(name, f"unknown name {name}")
        if at is None or isinstance(meaning, str):
            return meaning
        stage = self.whole(at)
        return [replace(one, at=stage) for one in meaning] if isinstance(meaning, list) else replace(meaning, at=stage)

    def _call(self, syntax: Syntax) -> Expression:
        name, bounds, rest = str(syntax.children[0]), syntax.children[1], syntax.children[2:]
        if name in ("active", *STATUSES) and self.logic:
            if len(rest) > 1:
                raise Mistake(syntax, f"{name} takes the name of one node")
            return Expression("status", BOOLEAN, value=(name, self._node(rest[0])))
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
