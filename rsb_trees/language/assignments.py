"""What a declaration or a statement assigns to a variable, to a whole array, or to some of its cells."""

from collections.abc import Iterable, Iterator

from ..model import BOOLEAN, INT, REAL, Assign, Cell, Expression, constant
from ..runtime import not_earlier
from .expressions import Scope, converted
from .syntax import Mistake, Syntax, bare_word


def elementwise(scope: Scope, syntax: Syntax, kind: str, length: int) -> Iterable[Assign]:
    """Under `iterative_assign` each is read only when asked for, so that the scope can gain the earlier elements."""
    scope.budget.spend(syntax, length)
    if syntax.data == "assign":
        return [_assign(scope, syntax, kind)] * length
    if syntax.data == "filled":
        return _filled(scope, syntax, kind, length)
    if syntax.data == "cell_list":
        raise Mistake(syntax, "first values need `default { assign { ... } }` before their cells")
    return _in_turn(scope, syntax, kind, length)


def _in_turn(scope: Scope, syntax: Syntax, kind: str, length: int) -> Iterator[Assign]:
    name, *pairs, fallback = syntax.children
    for place in range(length):
        inner = scope.within({str(name): constant(place)})
        cases = zip(pairs[::2], pairs[1::2], strict=True)
        chosen = next((assign for case, assign in cases if inner.value(case.children[0], BOOLEAN)), fallback)
        assign = _assign(inner, chosen, kind)
        (condition, options), *others = assign.cases
        for expression in [condition] if others else options:
            _refuse_early_reads(expression, chosen)
        yield assign


def _refuse_early_reads(expression: Expression, place: Syntax) -> None:
    """Those that no run can avoid. Any other fails when it is worked out."""
    arguments = expression.arguments
    if expression.operator == "place" and expression.value and arguments[0].operator == "const":
        raise Mistake(place, not_earlier(expression.value, arguments[0].value, arguments[1].value))
    for argument in arguments[:1] if expression.operator in ("if", "and", "or", "implies") else arguments:
        _refuse_early_reads(argument, place)


def cells(scope: Scope, syntaxes: list[Syntax], kind: str, length: int) -> Iterator[Cell]:
    """In the file's order, with loops unrolled."""
    for syntax in syntaxes:
        if syntax.data == "cells_loop":
            iteration, body = syntax.children
            for inner in scope.rounds(iteration):
                yield from cells(inner, [body], kind, length)
            continue
        *indices, value = syntax.children
        assign = _assign(scope, value, kind)
        for index in scope.several(indices):
            scope.budget.spend(syntax, len(assign.cases) * (1 if index.operator == "const" else length))
            yield Cell(cell_index(index, length, syntax), assign)


def cell_index(index: Expression, length: int, place: Syntax) -> Expression:
    """The same index, which fails outside the array. A constant is then known to be inside."""
    index = converted(index, INT, place)
    is_inside = index.operator == "const" and index.value in range(length)
    return index if is_inside else Expression("place", INT, (index, constant(length)))


def _filled(scope: Scope, syntax: Syntax, kind: str, length: int) -> list[Assign]:
    """Each cell takes the first assignment that names it, or else the default."""
    first, *rest = syntax.children
    default, fixed = _assign(scope, first, kind), dict[int, Assign]()
    guarded: list[list[tuple[Expression, tuple[Expression, ...]]]] = [[] for _ in range(length)]
    for index, assign in cells(scope, rest, kind, length):
        if index.operator == "const":
            fixed.setdefault(index.value, assign)
        elif (given := index.arguments[0]).operator == "const":
            raise Mistake(syntax, f"the index {given.value} is outside an array of {length}")
        else:
            for place in set(range(length)) - fixed.keys():
                here = Expression("eq", BOOLEAN, (index, constant(place)))
                guarded[place] += [(Expression("and", BOOLEAN, (here, test)), result) for test, result in assign.cases]
    return [Assign((*cases, *fixed.get(place, default).cases)) for place, cases in enumerate(guarded)]


def _assign(scope: Scope, syntax: Syntax, kind: str) -> Assign:
    *pairs, last = syntax.children
    conditions = [*(scope.one(case.children[0], BOOLEAN) for case in pairs[::2]), constant(True)]
    results = [_options(scope, result, kind) for result in (*pairs[1::2], last)]
    cases = []
    for condition, options in zip(conditions, results, strict=True):
        if condition.operator != "const" or condition.value:
            cases.append((condition, options))
            if condition.operator == "const":
                break
    return Assign(tuple(cases))


def _options(scope: Scope, result: Syntax, kind: str) -> tuple[Expression, ...]:
    if ends := _range(result, kind):
        low, high = (scope.value(end, kind) for end in ends)
        if kind not in (INT, REAL) or low > high:  # type: ignore[operator]
            raise Mistake(result, f"there is no {kind} from {low} to {high}")
        return (constant(low) if low == high else Expression("between", kind, (constant(low), constant(high))),)
    if not (options := scope.several(result.children)):
        raise Mistake(result, "the loop leaves no value to choose")
    return tuple(converted(option, kind, result) for option in options)


def _range(result: Syntax, kind: str) -> list[Syntax] | None:
    """The ends of a result that is a whole range, which is never unrolled and so may be of any size."""
    first, *others = result.children
    if not others and first.data == "call" and first.children[0] == "between" and len(first.children) == 4:
        return first.children[2:]
    if not others and first.data == "loop" and kind == INT:
        iteration, body = first.children
        name, _, domain, condition = iteration.children
        is_plain = body.data == condition.data == "name" and (bare_word(body), bare_word(condition)) == (name, "True")
        return domain.children if is_plain and domain.data == "span" else None
    return None
