"""A model as Python over `runtime`. Text from the tree file enters only through `repr`, and never as a name."""

import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from rsb.support import InputError

from .. import runtime
from ..model import (
    FAILURE,
    INT,
    STATUSES,
    SUCCESS,
    Assign,
    CellWrite,
    Define,
    Expression,
    Leaf,
    Model,
    Node,
    Slot,
    Statement,
    Write,
)
from ..networks import LeafNetwork, Replayed

_INFIX = {"and": "and", "or": "or", "xor": "!=", "xnor": "==", "equivalent": "==", "eq": "==", "neq": "!=", "lt": "<"}
_INFIX |= {"lte": "<=", "gt": ">", "gte": ">=", "sub": "-", "rdiv": "/"}
_FORMS = {"not": "(not {})", "implies": "(not {} or {})", "if": "({1} if {0} else {2})", "neg": "(-{})"}
_FUNCTIONS = {"real": "float", "ln": "math.log"} | {
    name: f"math.{name}" for name in ("floor", "sin", "cos", "tan", "exp")
}
_POLICIES = {(SUCCESS,): "ON_SUCCESSFUL_COMPLETION", (SUCCESS, FAILURE): "ON_COMPLETION"}


def program_text(model: Model, place_of: Callable[[LeafNetwork], Path], folder: Path) -> str:
    """A whole program, to be saved in `folder`. It finds each network by the way from there to its place."""
    source = Path(runtime.__file__).read_text(encoding="utf-8")
    tail = 'if __name__ == "__main__":\n    main(PROGRAM)\n'
    listed = ", ".join(_network(network, place_of(network), folder) for network in model.networks)
    return f"{source}\n\nNETWORKS = [{listed}]\n\n\n{_Writer(model).text()}\n\n{tail}"


def _network(network: LeafNetwork, place: Path, folder: Path) -> str:
    if isinstance(own := network.runtime, Replayed):
        raise InputError(f"{network.path}: onnxruntime cannot load it as it is, so no program without RSB can run it")
    way = Path(os.path.relpath(place.resolve(), folder.resolve())).as_posix()
    classes = f", {own.names!a}, {own.keys!a}" if own.names or own.keys else ""
    return f"Network(Path(__file__).resolve().parent / {way!a}{classes})"


def program_of(model: Model) -> runtime.Program:
    """The same code, for the runner."""
    names: dict[str, Any] = vars(runtime) | {"NETWORKS": [network.runtime for network in model.networks]}
    exec(_Writer(model).text(), names)
    return names["PROGRAM"]


class _Writer:
    def __init__(self, model: Model) -> None:
        self._model, self._functions, self._defines = model, list[str](), dict[Define, str]()

    def text(self) -> str:
        model, tree = self._model, list[str]()
        tree.append(f"return {self._node(model.root, tree)}")
        parts = [
            self._function("start", self._statements(model.start)),
            self._function("prerequisite", [f"return {self._expression(model.prerequisite)}"]),
            self._function("before", self._statements(model.before)),
            self._function("build", tree),
            self._function("after", self._statements(model.after)),
        ]
        domains = "".join(f"    {slot.name!a}: {_literal(slot.domain)},\n" for slot in model.slots)
        return "\n\n".join(
            [*self._functions, f"DOMAINS = {{\n{domains}}}\nPROGRAM = Program(DOMAINS, {', '.join(parts)})"]
        )

    def _function(self, role: str, lines: list[str], about: str = "") -> str:
        name = f"{role}_{len(self._functions)}"
        body = "".join(f"    {line}\n" for line in lines or ["pass"])
        self._functions.append(f"def {name}(s):{f'  # {about!a}' if about else ''}\n{body}")
        return name

    def _node(self, node: Node, lines: list[str]) -> str:
        children, name, setting = [self._node(child, lines) for child in node.children], ascii(node.name), node.setting
        listed, memory = f"[{', '.join(children)}]", setting is not None
        match node.kind:
            case "leaf":
                made = f"Leaf({name}, s, {self._leaf(node.name, setting)})"
            case "sequence" | "selector":
                made = f"py_trees.composites.{node.kind.title()}({name}, {memory}, {listed})"
            case "success_on_all" | "success_on_one":
                policy = f"SuccessOnAll({memory})" if node.kind == "success_on_all" else "SuccessOnOne()"
                made = f"py_trees.composites.Parallel({name}, py_trees.common.ParallelPolicy.{policy}, {listed})"
            case "inverter":
                made = f"py_trees.decorators.Inverter({name}, {children[0]})"
            case "X_is_Y":
                made = f"Remap({name}, {children[0]}, {', '.join(map(_status, setting))})"
            case "repeat":
                made = f"py_trees.decorators.Repeat({name}, {children[0]}, {setting})"
            case _:
                own = "argparse.Namespace(value=[Status.FAILURE])"  # py_trees has no such policy, and reads only this
                policy = f"py_trees.common.OneShotPolicy.{_POLICIES[setting]}" if setting in _POLICIES else own
                made = f"py_trees.decorators.OneShot({name}, {children[0]}, {policy})"
        lines.append(f"node_{len(lines)} = {f'with_true_memory({made})' if setting == 'with_true_memory' else made}")
        return f"node_{len(lines) - 1}"

    def _leaf(self, name: str, leaf: Leaf) -> str:
        status = self._assign(leaf.status, lambda option: _status(option.value))
        lines = [
            *self._statements(leaf.before),
            f"s.line = {leaf.line}",
            f"status = {status}",
            *self._statements(leaf.after),
        ]
        if leaf.deferred:
            lines.append(f"s.deferred.append({self._function('deferred', self._statements(leaf.deferred), name)})")
        return self._function("leaf", [*lines, "return status"], name)

    def _statements(self, statements: Iterable[Statement]) -> list[str]:
        lines = []
        for statement in statements:
            lines.append(f"s.line = {statement.line}")
            if isinstance(statement, Write):
                pairs = (f"{slot.name!a}: {self._assign(assign)}" for slot, assign in statement.assigns.items())
                lines.append(f"s.store({{{', '.join(pairs)}}})")
            elif isinstance(statement, CellWrite):
                cells = ((place, self._assign(assign)) for place, assign in statement.cells)
                lines.append(self._store_cells(statement.array, cells))
            else:
                lines.append(f"was_read = {self._assign(statement.condition)}")
                if outcome := statement.outcome:
                    lines.append(self._store_cells(outcome.array, [(outcome.place, "was_read")]))
                lines += ["if was_read:", *(f"    {line}" for line in self._statements(statement.writes))]
        return lines

    def _store_cells(self, array: list[Slot], cells: Iterable[tuple[Expression, str]]) -> str:
        pairs = "".join(f", ({self._expression(place)}, {value})" for place, value in cells)
        return f"s.store_cells({tuple(slot.name for slot in array)!a}{pairs})"

    def _assign(self, assign: Assign, written: Callable[[Expression], str] | None = None) -> str:
        *results, last = [
            texts[0]
            if len(texts := list(map(written or self._expression, options))) == 1
            else f"s.choose({', '.join(texts)})"
            for _, options in assign.cases
        ]
        lines = []
        for (condition, _), result in zip(assign.cases, results, strict=False):
            lines += [f"if {self._expression(condition)}:", f"    return {result}"]
        return f"{self._function('cases', [*lines, f'return {last}'])}(s)" if lines else last

    def _expression(self, expression: Expression) -> str:
        operator, value, texts = (
            expression.operator,
            expression.value,
            list(map(self._expression, expression.arguments)),
        )
        listed = ", ".join(texts)
        match operator:
            case "const":
                return ascii(value)
            case "slot":
                return f"s[{value.name!a}]"
            case "define":
                if value not in self._defines:
                    self._defines[value] = self._function(
                        "define", [f"return {self._assign(value.assign)}"], value.name
                    )
                return f"{self._defines[value]}(s)"
            case "index":
                return f"element({texts[0]}, ({', '.join(texts[1:])},))"
            case "place" if value:
                return f"earlier({value!a}, {listed})"
            case "place":
                return f"element({texts[0]}, range({texts[1]}))"
            case "net":
                network = f"NETWORKS[{self._model.networks.index(value[0])}]"
                output = (
                    f"{network}.argmax({listed})" if value[1] is None else f"{network}.outputs({listed})[{value[1]}]"
                )
                return f"int({output})" if expression.kind == INT and value[1] is not None else output
            case "between":
                return f"s.between({listed})"
            case "count" | "min" | "max":
                return f"{'sum' if operator == 'count' else operator}(({listed},))"
        if operator in _INFIX:
            return f"({f' {_INFIX[operator]} '.join(texts)})"
        return (
            _FORMS[operator].format(*texts) if operator in _FORMS else f"{_FUNCTIONS.get(operator, operator)}({listed})"
        )


def _status(code: int) -> str:
    return f"Status.{STATUSES[code].upper()}"


def _literal(domain: object) -> str:
    return "(-math.inf, math.inf)" if domain == (-math.inf, math.inf) else ascii(domain)
