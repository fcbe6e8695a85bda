"""Walks VNN-LIB 2.0 syntax trees into a formula. The package's own conversion to boxes loses input disjunctions."""

import struct
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
import vnnlib

from rsb.support import Deadline

from . import limits
from .declarations import REAL, DeclaredNetwork, DeclaredTensor, declared_networks
from .formula import BOUND_KIND, FormulaBuilder, Specification
from .linear import Linear, Operation, read_constant, read_float, rounded
from .products import ProductTable
from .refusal import Refusal
from .rounding import RoundedAssert
from .version2_syntax import syntax_trees

_CONNECTIVES = {"And": "and", "Or": "or"}
_RELATIONS = {"LessEqual": "<=", "LessThan": "<", "GreaterEqual": ">=", "GreaterThan": ">", "Equal": "="}
_OPERATORS = {"Plus": "+", "Minus": "-", "Negate": "-", "Multiply": "*"}
_NARROW_FLOATS = {"float16": "<e", "float32": "<f"}


def parse_version2(text: str, deadline: Deadline) -> Specification:
    walker = None
    for query, header, skipped_lines in syntax_trees(text, deadline):
        walker = walker or _Walker(declared_networks(query.networks, header), deadline)
        for assertion in query.assertions:
            try:
                walker.add_assert(assertion.expr)
            except Refusal as refusal:
                refusal.line = walker.line + skipped_lines
                raise
    assert walker is not None  # a file with no batch has been refused
    return walker.specification()


class _Walker:
    def __init__(self, networks: tuple[DeclaredNetwork, ...], deadline: Deadline) -> None:
        self.line = 1  # of the last variable or number seen, in its batch
        self._networks = networks
        self._deadline = deadline
        self._builder = FormulaBuilder()
        self._table = ProductTable()
        self._inputs = {tensor.name: tensor for network in networks for tensor in network.inputs}
        self._outputs = {tensor.name: tensor for network in networks for tensor in network.outputs}
        self._tensors = self._inputs | self._outputs
        self._rounded_asserts: list[RoundedAssert] = []
        self._rounding_matters = False  # to the assert in hand
        self._operands = 0

    def specification(self) -> Specification:
        integer = np.zeros(sum(tensor.size for tensor in self._inputs.values()), bool)
        for tensor in self._inputs.values():
            if tensor.dtype.kind != "f":
                integer[tensor.span] = True
                ends = np.iinfo(tensor.dtype)
                for index in range(tensor.start, tensor.start + tensor.size):
                    self._deadline.check()
                    self._builder.compare_variable(index, ">=", float(ends.min))
                    self._builder.compare_variable(index, "<=", float(ends.max))
        return Specification(
            self._builder.formula,
            integer,
            sum(tensor.size for tensor in self._outputs.values()),
            self._input_declaration,
            self._table.products,
            self._networks,
            tuple(self._rounded_asserts),
        )

    def add_assert(self, formula: Any) -> None:
        self._rounding_matters = False
        self._add_formula(formula)
        if self._rounding_matters:
            self._rounded_asserts.append(RoundedAssert.of(formula))

    def _add_formula(self, formula: Any) -> None:
        stack: list[Iterator[Any]] = [iter([formula])]
        while stack:
            self._deadline.check()
            node = next(stack[-1], None)
            kind = type(node).__name__
            if node is None:
                stack.pop()
                if stack:
                    self._builder.close()
            elif kind in _CONNECTIVES:
                self._builder.open(_CONNECTIVES[kind])
                stack.append(iter(node.args))
            elif kind in _RELATIONS:
                self._add_comparison(node.lhs, _RELATIONS[kind], node.rhs)
            elif kind == "NotEqual":
                self._builder.open("not")
                self._add_comparison(node.lhs, "=", node.rhs)
                self._builder.close()
            else:
                raise Refusal(f"{kind} is not supported in a formula")

    def _add_comparison(self, left: Any, relation: str, right: Any) -> None:
        if relation in BOUND_KIND and isinstance(left, vnnlib.Var) and isinstance(right, vnnlib.Literal):
            tensors = [self._tensors[left.name]]
            variable = self._variable(left)
            self._builder.compare_variable(
                variable, relation, _typed(read_float(right.lexeme), tensors[0].element_type)
            )
        else:
            tensors = self._tensors_in(left, right)
            element_type = tensors[0].element_type if tensors else REAL
            self._operands = 0
            self._builder.compare(self._term(left, element_type), relation, self._term(right, element_type))
        # An open interval may hold no float. Inputs that are `real` are not rounded, but outputs always are.
        if type(left).__name__ in _OPERATORS or type(right).__name__ in _OPERATORS:
            self._rounding_matters |= any(t.element_type != REAL or t.name in self._outputs for t in tensors)
        elif relation in ("<", ">"):
            self._rounding_matters |= any(t.element_type != REAL and t.name in self._inputs for t in tensors)

    def _tensors_in(self, *terms: Any) -> list[DeclaredTensor]:
        tensors, pending = [], list(terms)
        while pending:
            self._deadline.check()
            if isinstance(node := pending.pop(), vnnlib.Var):
                tensors.append(self._tensors[node.name])
            else:
                pending += node.children()
        return tensors

    def _term(self, root: Any, element_type: str) -> Linear:
        stack: list[tuple[Operation, Iterator[Any]]] = [(Operation("+", self._table.multiply), iter([root]))]
        while True:
            self._deadline.check()
            node = next(stack[-1][1], None)
            if operator := _OPERATORS.get(type(node).__name__):
                stack.append((Operation(operator, self._table.multiply), iter(node.children())))  # type: ignore[union-attr]
                continue
            term = stack.pop()[0].result() if node is None else self._operand(node)
            if not stack:
                return term
            if not term.coefficients and element_type.startswith("float"):
                term.constant = Fraction(_typed(rounded(term.constant), element_type))
            stack[-1][0].take(term)

    def _operand(self, node: Any) -> Linear:
        self._operands += 1
        if self._operands > limits.MAX_OPERANDS:
            raise Refusal(f"a comparison has more than {limits.MAX_OPERANDS:,} operands")
        if isinstance(node, vnnlib.Var):
            return Linear({self._variable(node): 1})
        if not isinstance(node, vnnlib.Literal):
            raise Refusal(f"{type(node).__name__} is not supported in a term")
        self.line = node.line
        return read_constant(node.lexeme)

    def _variable(self, node: Any) -> int:
        self.line = node.line
        name, indices, shape = node.name, node.indices, node.shape
        # The package lets negative indices through.
        if len(indices) != len(shape) or not all(0 <= index < size for index, size in zip(indices, shape, strict=True)):
            raise Refusal(f"{name}{indices} is outside the shape {shape}")
        flat = 0
        for index, size in zip(indices, shape, strict=True):
            flat = flat * size + index
        flat += self._tensors[name].start
        return flat if name in self._inputs else ~flat

    def _input_declaration(self, flat: int) -> tuple[str, int]:
        tensor = next(tensor for tensor in self._inputs.values() if flat < tensor.span.stop)
        indices = [int(index) for index in np.unravel_index(flat - tensor.start, tensor.shape)]
        return f"{tensor.name}{indices or ''}", tensor.line


def _typed(value: float, element_type: str) -> float:
    """The constant as a number of the type that its comparison has."""
    if (code := _NARROW_FLOATS.get(element_type)) is None:
        return value
    try:
        return float(struct.unpack(code, struct.pack(code, value))[0])
    except OverflowError:
        raise Refusal(f"the number {value:g} is not finite in {element_type}") from None
