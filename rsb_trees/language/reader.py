"""Reading a whole file, section by section."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from rsb.support import InputError

from ..model import BOOLEAN, Model, Specification, constant
from ..networks import Encoding
from .declarations import Declarations, write
from .expressions import Scope
from .nodes import NodeReader
from .syntax import Mistake, Syntax, line_of, parse, read_text, word


def read_tree(path: Path, network_folder: Path | None = None, constants: Mapping[str, str] | None = None) -> Model:
    """`constants` gives some of the file's constants other values, written as in the file."""
    try:
        return _model(path, read_text(path), network_folder or path.parent, constants or {})
    except Mistake as mistake:
        raise InputError(f"{path}, {mistake}") from None


def _model(path: Path, source: str, folder: Path, changed: Mapping[str, str]) -> Model:
    file = parse(source)
    (
        configuration,
        enumerations,
        constants,
        variables,
        updates,
        *kinds,
        sub_trees,
        tree,
        prerequisite,
        specifications,
    ) = file.children
    scope = Scope(list(dict.fromkeys(text[1:-1] for text in enumerations.children)))
    declared = _by_name([*constants.children, *variables.children])
    for name in changed.keys() - _by_name(constants.children).keys():
        raise InputError(f"{path}: has no constant {name}")
    for block in file.find_data("neural_network"):  # its classes are bare words, which it declares itself
        for code in block.children[1].children[0].children if block.children[1].data == "classification" else ():
            text = code.children[0]
            if code.data == "string" or (
                code.data == "name" and text not in declared and text not in ("True", "False")
            ):
                scope.enumerations.extend({text.strip("'\"")} - {*scope.enumerations})
    for name, value in (entry.children for entry in constants.children):
        try:
            value = parse(changed[name], "expression") if name in changed else value
            scope.names[str(name)] = constant(value.children[0][1:-1] if value.data == "string" else scope.value(value))
        except Mistake:
            if name in changed:
                raise InputError(f"{path}: {changed[name]!r} is no value for {name}; a word needs quotes") from None
            raise
        if isinstance(text := scope.names[name].value, str) and text not in scope.enumerations:  # type: ignore[union-attr]
            scope.enumerations.append(text)

    declarations, local = Declarations(folder, _encoding(configuration)), {}
    for variable in variables.children:
        if word(variable.children[0]) == "local":
            local[str(variable.children[1])], scope.owned[str(variable.children[1])] = variable, {}
        else:
            scope.names[str(variable.children[1])] = declarations.variable(scope, variable)
    before, after = (
        [write(scope, update) for update in updates.children if (update.children[0] is not None) == is_instant]
        for is_instant in (True, False)
    )
    leaves = _by_name([leaf for section in kinds for leaf in section.children])
    nodes = NodeReader(scope, declarations, leaves, _by_name(sub_trees.children), local)
    root, ticks = nodes.node(tree.children[0]), scope.one(prerequisite.children[0], BOOLEAN)
    wanted = [
        Specification(
            line_of(logic),
            word(logic),
            replace(scope, logic=word(logic), nodes=nodes.uses).one(body, BOOLEAN),
            source[body.meta.start_pos : body.meta.end_pos],
        )
        for logic, body in (specification.children for specification in specifications.children)
    ]
    networks, encoding = declarations.networks, declarations.encoding
    start, source = declarations.start, repr((source, sorted(changed.items())))
    return Model(path, scope.enumerations, networks, encoding, start, ticks, before, root, after, wanted, source)


def _by_name(declarations: list[Syntax]) -> dict[str, Syntax]:
    found: dict[str, Syntax] = {}
    for syntax in declarations:
        name = syntax.children[syntax.data == "variable"]
        if found.setdefault(str(name), syntax) is not syntax:
            raise Mistake(name, f"{name} is already declared in line {line_of(found[name])}")
    return found


def _encoding(configuration: Syntax) -> Encoding:
    if not configuration.children:
        return Encoding("table")
    neural = configuration.children[-1]
    kind, *listed = neural.children or [None]
    if not all(width.children[1].isdigit() and len(width.children[1]) < 5 for width in listed):
        raise Mistake(neural, "a width is a whole number of bits, below 10000")
    widths = {word(width): int(width.children[1]) for width in listed}
    total, whole, fraction = map(widths.get, ("total", "int_part", "float_part"))
    if whole is not None and fraction is not None and widths.setdefault("total", whole + fraction) != whole + fraction:
        raise Mistake(neural, f"int_part and float_part sum to {whole + fraction}, but total is {total}")
    if fraction is None and total is not None and whole is not None:
        fraction = total - whole
    return Encoding(word(kind) if kind else "table", widths.get("total"), fraction)
