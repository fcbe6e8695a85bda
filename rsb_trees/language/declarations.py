"""Variables, networks and the statements that write variables."""

import math
import sys
from dataclasses import dataclass, field
from pathlib import Path

from rsb.support import InputError

from ..model import (
    BOOLEAN,
    ENUM,
    INT,
    REAL,
    Assign,
    CellWrite,
    Define,
    Expression,
    Slot,
    Statement,
    Value,
    Write,
    constant,
)
from ..networks import Encoding, LeafNetwork
from .assignments import cells, elementwise
from .expressions import Meaning, Scope, Unfinished, alike, converted
from .labels import labelled
from .syntax import Mistake, Syntax, line_of, word

_ENDS = {INT: (-math.inf, math.inf), REAL: (-sys.float_info.max, sys.float_info.max)}


@dataclass
class Declarations:
    folder: Path  # that the paths of networks start from
    encoding: Encoding  # the configuration's
    start: list[Write] = field(default_factory=list)
    networks: list[LeafNetwork] = field(default_factory=list)

    def variable(self, scope: Scope, syntax: Syntax, prefix: str = "", initial: Syntax | None = None) -> Meaning:
        """`initial` takes the place of the declared first value."""
        _, name, body = syntax.children
        if body.data == "network":
            mode, config, source = body.children
            kind, *widths = config.children
            if len(widths) != {"fixed": 2, "fixed_direct": 2, "float": 1}.get(word(kind), 0):
                raise Mistake(
                    config, "write table, real, float TOTAL, fixed TOTAL FRACTION or fixed_direct TOTAL FRACTION"
                )
            encoding = Encoding(word(kind), *(scope.whole(width, 0) for width in widths))
            outputs = self.network(scope, mode, source.children[0], encoding)
            defines = [_define(f"{prefix}{name}", output.kind, Assign.of(output)) for output in outputs]
            return defines if mode.data == "regression" else defines[0]

        first, second, value = body.children
        is_stored = body.data == "stored"
        kind, domain = _domain(scope, second if is_stored else first)
        is_array = value.data == "array"
        length = scope.whole(value.children[0], 1) if is_array else 1
        if initial and not is_array and initial.data == "filled":
            raise Mistake(initial, f"{name} is no array, so it has no cells")
        given, line = initial or (value.children[1] if is_array else value), line_of(initial or syntax)
        meanings: list[Expression] = []
        reads_itself = is_array and given.data == "elementwise" and name in map(word, given.find_data("name"))
        if reads_itself:
            meanings = Unfinished(f"{prefix}{name}", _any_value(kind, domain, syntax))
            scope = scope.within({str(name): meanings})
        for place, assign in enumerate(elementwise(scope, given, kind, length)):
            label = f"{prefix}{name}[{place}]" if is_array else f"{prefix}{name}"
            if is_stored:
                meanings.append(self._stored(Slot(label, kind, domain, word(first) == "FROZENVAR"), assign, line))
                continue
            if any(len(options) > 1 or options[0].operator == "between" for _, options in assign.cases):
                raise Mistake(syntax, f"{name} is a DEFINE, so each result must be one value")
            meaning = _define(label, kind, assign)
            # Any other static one needs no state. A chain through its own array would be too deep as a formula.
            if second is not None and meaning.operator != "const" and (meaning.varies or reads_itself):
                kept = self._stored(Slot(label, kind, domain, frozen=True, static=True), assign, line)
                meaning = _define(label, kind, Assign.of(kept))  # as a definition, it may be read at any stage
            meanings.append(meaning)
        return [*meanings] if is_array else meanings[0]

    def _stored(self, slot: Slot, first: Assign, line: int) -> Expression:
        self.start.append(Write(line, {slot: first}))
        return Expression("slot", slot.kind, value=slot)

    def network(self, scope: Scope, mode: Syntax, source: Syntax, encoding: Encoding | None = None) -> list[Expression]:
        """The class, or each output of a regression."""
        head, listed, *count = mode.children
        inputs = tuple(_as_input(expression, listed) for expression in scope.several(listed.children))
        classes = [] if count else scope.values(head)
        outputs = scope.whole(count[0].children[0], 1) if count else len(classes)
        if count and word(head) not in (INT, REAL):
            raise Mistake(head, "a regression gives INT or REAL")
        network = self._loaded(scope, source, encoding or self.encoding)
        _check_inputs(network, inputs, listed)
        if network.labels and not count:
            return [Expression("index", classes[0].kind, labelled(network, inputs, classes, head))]
        if network.outputs != outputs:
            raise Mistake(head, f"{network.path.name} has {network.outputs} outputs, not {outputs}")
        if count:
            return [Expression("net", word(head), inputs, (network, place)) for place in range(outputs)]
        return [Expression("index", classes[0].kind, (Expression("net", INT, inputs, (network, None)), *classes))]

    def _loaded(self, scope: Scope, source: Syntax, encoding: Encoding) -> LeafNetwork:
        text = getattr(source, "data", None)
        name = (
            source[1:-1]
            if text is None
            else source.children[0][1:-1]
            if text == "string"
            else scope.value(source, ENUM)
        )
        path = self.folder / str(name).replace("\\", "/")
        for network in self.networks:
            if (network.path, network.encoding) == (path, encoding):
                return network
        try:
            self.networks.append(LeafNetwork(path, encoding))
        except InputError as error:
            raise Mistake(source, str(error)) from None
        return self.networks[-1]


def slots_named(scope: Scope, name: Syntax, as_array: bool = False) -> list[Slot]:
    """What a statement writes under that name."""
    if name not in scope.names:
        raise Mistake(name, f"unknown name {name}")
    meanings = meaning if isinstance(meaning := scope.names[name], list) else [meaning]
    slots = [one.value for one in meanings if isinstance(one, Expression) and one.operator == "slot"]
    if not slots or slots[0].frozen:
        raise Mistake(name, f"{name} is no VAR, so nothing may write it")
    if as_array and not isinstance(meaning, list):
        raise Mistake(name, f"{name} is no array, so it has no cells")
    return slots


def write(scope: Scope, syntax: Syntax) -> Statement:
    _, name, value = syntax.children
    slots = slots_named(scope, name, as_array=value.data in ("filled", "cell_list"))
    kind, length = slots[0].kind, len(slots)
    if value.data == "cell_list":
        scope.budget.spend(syntax, length // 10)
        return CellWrite(line_of(syntax), slots, list(cells(scope, value.children, kind, length)))
    return Write(line_of(syntax), dict(zip(slots, elementwise(scope, value, kind, length), strict=True)))


def _define(name: str, kind: str, assign: Assign) -> Expression:
    (_, (first,)), *others = assign.cases
    return first if not others and first.operator == "const" else Expression("define", kind, value=Define(name, assign))


def _any_value(kind: str, domain: tuple[float, float] | list[Value], place: Syntax) -> Expression:
    if not domain:
        raise Mistake(place, "an ENUM needs enumerations")
    return constant(domain[0]) if isinstance(domain, list) else converted(constant(0), kind, place)


def _check_inputs(network: LeafNetwork, inputs: tuple[Expression, ...], place: Syntax) -> None:
    if network.inputs != len(inputs):
        raise Mistake(place, f"{network.path.name} has {network.inputs} inputs, not {len(inputs)}")
    for number, (expression, is_whole) in enumerate(zip(inputs, network.is_whole, strict=True), 1):
        if is_whole and expression.kind != INT:
            raise Mistake(place, f"input {number} of {network.path.name} takes whole numbers, not REAL; use floor")


def _as_input(expression: Expression, place: Syntax) -> Expression:
    if expression.kind == BOOLEAN:
        return Expression("count", INT, (expression,))
    return expression if expression.kind == INT else converted(expression, REAL, place)


def _domain(scope: Scope, syntax: Syntax) -> tuple[str, tuple[float, float] | list[Value]]:
    if syntax.data == "kind":
        kind = word(syntax)
        return kind, _ENDS.get(kind) or ([False, True] if kind == BOOLEAN else list(scope.enumerations))
    if syntax.data == "set":
        values = scope.values(syntax)
        return values[0].kind, list(dict.fromkeys(expression.value for expression in values))
    low, high = alike([scope.one(end) for end in syntax.children], syntax)
    if low.kind not in _ENDS or {low.operator, high.operator} != {"const"} or low.value > high.value:
        raise Mistake(syntax, "a range needs two constant numbers, the smaller first")
    return low.kind, (low.value, high.value)
