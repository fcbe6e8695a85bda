"""Filling in the page. Text from the tree file enters only escaped, or as JSON that the script shows as text."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

from rsb.support import InputError

from ..model import STATUSES, Model, Node
from ..results import Result, Trace

_SIGNS = {"leaf": "", "sequence": "→", "selector": "?", "success_on_all": "⇉", "success_on_one": "⇉"}
_DECORATOR_SIGN = "◇"


def page_text(model: Model, shown: Trace | Sequence[Result]) -> str:
    results = [] if isinstance(shown, Trace) else shown
    known = {(one.logic, one.text) for one in model.specifications}
    if any((result.logic, result.formula) not in known for result in results):
        raise InputError(f"{model.path}: a result is for a specification that this file does not have")
    traces = [shown] if isinstance(shown, Trace) else [result.trace for result in results]
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = templates.get_template("page.html").render(
        title=model.path.name,
        root=model.root,
        sign_of=lambda node: _SIGNS.get(node.kind, _DECORATOR_SIGN),
        kind_of=_kind_of,
        variables=[slot.name for slot in model.slots],
        results=results,
        runs=[trace and _run(model, trace) for trace in traces],
    )
    return page.encode("ascii", "xmlcharrefreplace").decode()  # so that it is right in whatever encoding it is saved


def _nodes(node: Node) -> Iterator[Node]:
    """In the page's order."""
    yield node
    for child in node.children:
        yield from _nodes(child)


def _kind_of(node: Node) -> str:
    match node.kind:
        case "leaf":
            return ""
        case "X_is_Y":
            return " is ".join(STATUSES[status] for status in node.setting)
        case "repeat":
            return f"repeat {node.setting}"
        case "one_shot":
            return f"one shot on {' or '.join(STATUSES[status] for status in node.setting)}"
    kind = f"parallel, {node.kind}" if node.kind.startswith("success_on") else node.kind
    return f"{kind} {node.setting or ''}".strip().replace("_", " ")


def _run(model: Model, trace: Trace) -> dict[str, Any]:
    """A tick lists only the nodes that ran and the variables that changed, by their places on the page.

    Values are text, because JavaScript would print some numbers differently.
    """
    places = {node.name: place for place, node in enumerate(_nodes(model.root))}
    names = [slot.name for slot in model.slots]
    ticks, before = list[dict[str, Any]](), [""] * len(names)
    for tick in trace.ticks:
        if not (tick.nodes.keys() <= places.keys() and tick.variables.keys() == set(names)):
            raise InputError(f"{model.path}: the trace has other nodes or variables than this tree")
        values = [repr(tick.variables[name]) for name in names]
        ticks.append(
            {
                "statuses": {places[name]: status for name, status in tick.nodes.items()},
                "changes": {place: value for place, value in enumerate(values) if value != before[place]},
                "choices": ", ".join(map(repr, tick.choices)),
            }
        )
        before = values
    if trace.fails:
        ticks.append({"statuses": {}, "changes": {}, "choices": "", "fails": True})
    return {"ticks": ticks, "loop": trace.repeats_from}
