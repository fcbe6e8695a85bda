"""A classification by a network that gives its own label."""

from ..model import BOOLEAN, INT, Assign, Define, Expression, constant
from ..networks import LeafNetwork
from .syntax import Mistake, Syntax


def labelled(
    network: LeafNetwork, inputs: tuple[Expression, ...], classes: list[Expression], place: Syntax
) -> tuple[Expression, ...]:
    """The arguments of an `index` that gives the class. It fails on a label that is none of the network's classes."""
    name = network.path.name
    if len(network.labels) > 1:
        raise Mistake(place, f"{name} gives {len(network.labels)} labels; read it as a regression of INT")
    (output,) = network.labels
    own = network.classes(output) or {value: value for value in range(len(classes))}
    if len(own) != len(classes):
        raise Mistake(place, f"{name} has {len(own)} classes, not {len(classes)}")
    by_name = {one.value: one for one in classes if isinstance(one.value, str)}
    if by_name.keys() & own.values():
        if by_name.keys() != {*own.values()}:
            raise Mistake(place, f"{name} calls its classes {[*own.values()]!r:.200}; use all of these names or none")
        classes = [by_name[str(text)] for text in own.values()]
    label = Expression("net", INT, inputs, (network, output))
    if [*own] == [*range(len(own))]:
        return label, *classes
    cases = [(Expression("eq", BOOLEAN, (label, constant(value))), (constant(k),)) for k, value in enumerate(own)]
    rank = Define("label", Assign((*cases, (constant(True), (constant(-1),)))))
    return Expression("define", INT, value=rank), *classes
