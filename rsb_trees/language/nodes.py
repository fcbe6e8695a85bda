"""The tree itself. Each use of a leaf gets its own copy, with its arguments filled in and its own local variables."""

from collections import Counter
from dataclasses import dataclass, field

from ..model import (
    BOOLEAN,
    FAILURE,
    STATUSES,
    SUCCESS,
    Assign,
    Attempt,
    Leaf,
    Node,
    Outcome,
    Statement,
    Write,
    constant,
)
from .assignments import cell_index
from .declarations import Declarations, slots_named, write
from .expressions import Meaning, Scope, converted
from .syntax import NESTING, Mistake, Syntax, line_of, word

_NODE_COST = 100  # in terms of the budget
_FINAL = {"success_only": (SUCCESS,), "failure_only": (FAILURE,), "success_failure": (SUCCESS, FAILURE)}


@dataclass
class NodeReader:
    scope: Scope
    declarations: Declarations
    leaves: dict[str, Syntax]
    sub_trees: dict[str, Syntax]
    local_variables: dict[str, Syntax]
    uses: Counter[str] = field(default_factory=Counter)

    def node(self, syntax: Syntax, depth: int = 0) -> Node:
        self.scope.budget.spend(syntax, _NODE_COST)
        first, *rest = syntax.children
        if depth > NESTING:
            raise Mistake(syntax, f"the tree is more than {NESTING} deep; perhaps a subtree inserts itself")
        if syntax.data == "insert":
            if first not in self.sub_trees:
                raise Mistake(first, f"unknown subtree {first}")
            return self.node(self.sub_trees[first].children[1], depth + 1)
        self.uses[str(first)] += 1
        name = str(first) if self.uses[first] == 1 else f"{first}#{self.uses[first]}"
        if syntax.data == "leaf":
            return Node(name, "leaf", setting=self._leaf(name, rest[0] or first, rest[1:]))
        if syntax.data == "composite":
            children = tuple(self.node(child, depth + 1) for child in rest[2:])
            return Node(name, str(rest[0].children[-1]), children, rest[1] and word(rest[1]))
        return Node(name, word(rest[0]), (self.node(rest[1], depth + 1),), _decorator_setting(rest[0]))

    def _leaf(self, name: str, kind: Syntax, given: list[Syntax]) -> Leaf:
        if kind not in self.leaves:
            raise Mistake(kind, f"unknown check or action {kind}")
        syntax, values = self.leaves[kind], self.scope.several(given)
        _, arguments, *rest = syntax.children
        if len(values) != len(arguments.children):
            raise Mistake(kind, f"{kind} takes {len(arguments.children)} arguments, not {len(values)}")
        pairs = zip((argument.children for argument in arguments.children), values, strict=True)
        own: dict[str, Meaning] = {str(key): converted(value, word(wanted), kind) for (key, wanted), value in pairs}
        scope = self.scope.within(own)
        if syntax.data != "action":
            self._check_known(scope, rest[0])
            holds, fails = scope.one(rest[1].children[0], BOOLEAN), constant(True)
            return Leaf(line_of(rest[1]), Assign(((holds, (constant(SUCCESS),)), (fails, (constant(FAILURE),)))))

        local, reads, writes, initial, body = rest
        first_values = {str(statement.children[1]): statement.children[2] for statement in initial.children}
        for variable in first_values.keys() - set(local.children):
            raise Mistake(initial, f"{variable} is not among the local variables of {kind}")
        for variable in sorted(set(local.children) - self.local_variables.keys()):
            raise Mistake(variable, f"{variable} is not declared as local")
        for variable, declared in self.local_variables.items():
            if variable in local.children:
                own[variable] = self.declarations.variable(scope, declared, f"{name}.", first_values.get(variable))
                scope.owned[variable][name] = own[variable]
        self._check_known(scope, reads, writes)
        writable = {*local.children, *writes.children}
        if body.data == "neural_network":
            return Leaf(line_of(body), Assign.of(constant(SUCCESS)), [self._network_write(scope, body, writable)])
        before, returns, after = body.children
        deferred: list[Statement] = []
        earlier, later = (_statements(scope, part, writable, deferred) for part in (before, after))
        return Leaf(line_of(returns), _returned(scope, returns), earlier, later, deferred)

    def _network_write(self, scope: Scope, syntax: Syntax, writable: set[str]) -> Write:
        source, mode, outputs = syntax.children
        values = self.declarations.network(scope, mode, source)
        slots = [slot for name in outputs.children for slot in slots_named(scope, _permitted(name, writable))]
        if len(set(slots)) != len(slots) or len(slots) != len(values):
            raise Mistake(outputs, f"the network gives {len(values)} values, so it needs as many different variables")
        pairs = zip(slots, values, strict=True)
        return Write(line_of(syntax), {slot: Assign.of(converted(value, slot.kind, outputs)) for slot, value in pairs})

    def _check_known(self, scope: Scope, *lists: Syntax) -> None:
        for name in (name for listed in lists for name in listed.children):
            if name not in scope.names:
                raise Mistake(name, f"unknown name {name}")


def _permitted(name: Syntax, writable: set[str]) -> Syntax:
    if name not in writable:
        raise Mistake(name, f"{name} is not among the leaf's write_variables or local_variables")
    return name


def _statements(scope: Scope, syntax: Syntax, writable: set[str], deferred: list[Statement]) -> list[Statement]:
    def checked(statement: Syntax) -> Statement:
        _permitted(statement.children[1], writable)
        return write(scope, statement)

    found: list[Statement] = []
    for statement in syntax.children:
        if statement.data == "write":
            found.append(checked(statement))
        elif statement.data == "write_environment":
            for part in statement.children[1:]:
                (deferred if part.children[0] is None else found).append(write(scope, part))
        else:
            _, outcome, attempt, *parts = statement.children
            unreliable, condition = attempt.children
            yes, no = constant(True), constant(False)
            result = Assign(
                ((scope.one(condition, BOOLEAN), (yes,) if unreliable is None else (yes, no)), (yes, (no,)))
            )
            flag = outcome and _outcome(scope, _permitted(outcome.children[0], writable), *outcome.children[1:])
            found.append(Attempt(line_of(statement), result, flag, list(map(checked, parts))))
    return found


def _outcome(scope: Scope, name: Syntax, index: Syntax | None = None) -> Outcome:
    slots = slots_named(scope, name, as_array=index is not None)
    if slots[0].kind != BOOLEAN or (index is None and len(slots) > 1):
        raise Mistake(name, "a condition_variable must be one BOOLEAN")
    return Outcome(slots, constant(0) if index is None else cell_index(scope.one(index), len(slots), index))


def _returned(scope: Scope, syntax: Syntax) -> Assign:
    *pairs, last = syntax.children
    conditions = [*(scope.one(case.children[0], BOOLEAN) for case in pairs[::2]), constant(True)]
    statuses = [(constant(STATUSES.index(word(status))),) for status in (*pairs[1::2], last)]
    return Assign(tuple(zip(conditions, statuses, strict=True)))


def _decorator_setting(syntax: Syntax) -> object:
    match syntax.children:
        case ["X_is_Y", _, x, _, y]:
            return STATUSES.index(word(x)), STATUSES.index(word(y))
        case ["repeat", count] if count.isdigit() and len(count) < 10 and int(count):
            return int(count)
        case ["repeat", _]:
            raise Mistake(syntax, "repeat needs a whole number from 1 to 999999999")
        case ["one_shot", final]:
            return _FINAL[final]
    return None
