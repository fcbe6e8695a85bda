"""A tree file with its names resolved, its loops unrolled and its types checked. Each array element is a slot."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from .networks import Encoding, LeafNetwork

INT, REAL, BOOLEAN, ENUM = "INT", "REAL", "BOOLEAN", "ENUM"
STATUSES = ("failure", "success", "running")  # a status is its place here
FAILURE, SUCCESS, RUNNING = range(3)
LARGEST_INTEGER = 2**53  # the checker computes in float64

Value = bool | int | float | str


@dataclass(frozen=True, eq=False)
class Expression:
    """`operator` is one of the language's, or one of these, with its `value`:

    const: the value. slot: a Slot. define: a Define. status: a test and a node's name. real: none; it converts.
    index: none; the arguments are the index and the elements. net: a network and an output, or None for the class.
    place: the arguments are an index, which it gives, and the length that the index must stay below. Its value is
    none, or an array's name if the element at that length is reading those before it.
    """

    operator: str
    kind: str
    arguments: tuple["Expression", ...] = ()
    value: Any = None
    at: int | None = None  # the stage of the tick at which a specification reads a slot or define
    temporal: bool = False

    @property
    def parts(self) -> tuple["Expression", ...]:
        return tuple(self.value.assign.expressions()) if self.operator == "define" else self.arguments

    @cached_property
    def varies(self) -> bool:
        """Whether it reads a VAR, through any definitions."""
        if self.operator == "slot":
            return self.value.static or not self.value.frozen
        return any(part.varies for part in self.parts)

    @cached_property
    def extent(self) -> tuple[int, int]:
        """Its depth and its size, with formulas written out."""
        extents = [part.extent for part in self.parts]
        return 1 + max((depth for depth, _ in extents), default=0), 1 + sum(size for _, size in extents)


def constant(value: Value) -> Expression:
    return Expression("const", {bool: BOOLEAN, int: INT, float: REAL, str: ENUM}[type(value)], value=value)


@dataclass(frozen=True, eq=False)
class Assign:
    """The first case whose condition holds offers its options. The last condition is true."""

    cases: tuple[tuple[Expression, tuple[Expression, ...]], ...]

    @classmethod
    def of(cls, expression: Expression) -> "Assign":
        return cls(((constant(True), (expression,)),))

    def expressions(self) -> Iterator[Expression]:
        for condition, options in self.cases:
            yield condition
            yield from options


@dataclass(frozen=True, eq=False)
class Slot:
    name: str
    kind: str
    domain: tuple[float, float] | list[Value]  # its ends, or its values
    frozen: bool
    static: bool = False  # it keeps what a static definition gave at the start


@dataclass(frozen=True, eq=False)
class Define:
    name: str
    assign: Assign


@dataclass(frozen=True)
class Write:
    """All values are worked out before any is stored."""

    line: int
    assigns: dict[Slot, Assign]


class Cell(NamedTuple):
    place: Expression
    assign: Assign


@dataclass(frozen=True)
class CellWrite:
    """All places and values are worked out before any is stored. The first to name a cell wins."""

    line: int
    array: list[Slot]
    cells: list[Cell]


class Outcome(NamedTuple):
    array: list[Slot]  # of one, for a plain variable
    place: Expression


@dataclass(frozen=True)
class Attempt:
    """A `read_environment`: its writes happen if the condition gives true, which is first stored in `outcome`."""

    line: int
    condition: Assign
    outcome: Outcome | None
    writes: list["Statement"]


Statement = Write | CellWrite | Attempt


@dataclass(frozen=True)
class Leaf:
    line: int
    status: Assign
    before: list[Statement] = field(default_factory=list)
    after: list[Statement] = field(default_factory=list)
    deferred: list[Statement] = field(default_factory=list)  # until the whole tree has been ticked


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    kind: str  # leaf, sequence, selector, success_on_all, success_on_one, or a decorator's keyword
    children: tuple["Node", ...] = ()
    setting: Any = None  # a Leaf; a memory's keyword; the statuses X and Y; a count; the statuses that are final


@dataclass(frozen=True)
class Specification:
    line: int
    logic: str
    formula: Expression
    text: str  # the formula as the file has it


@dataclass(frozen=True)
class Model:
    path: Path
    enumerations: list[str]
    networks: list[LeafNetwork]
    encoding: Encoding  # the configuration's
    start: list[Write]  # gives each slot its first value
    prerequisite: Expression
    before: list[Statement]
    root: Node
    after: list[Statement]
    specifications: list[Specification]
    source: str  # the file's text, and the constants that were changed

    @property
    def slots(self) -> list[Slot]:
        return [slot for write in self.start for slot in write.assigns]
