"""Walks VNN-LIB 2.0 syntax trees into a formula. The package's own conversion to boxes loses input disjunctions."""

import struct
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
import vnnlib

from rsb.support import Deadline

from ..arithmetic import Arithmetic
from . import limits
from .comparisons import Comparison
from .declarations import REAL, DeclaredNetwork, DeclaredTensor, declared_networks
from .expressions import Constant, Expression, Step
from .formula import BOUND_KIND, FormulaBuilder, Specification
from .linear import Linear, read_constant, read_float, rounded
from .products import OPERATOR_OF, ProductTable
from .refusal import Refusal, quoted
from .typed import TypedComparisons
from .version2_syntax import syntax_trees

_CONNECTIVES = {"And": "and", "Or": "or"}
_RELATIONS = {
    "LessEqual": "<=",
    "LessThan": "<",
    "GreaterEqual": ">=",
    "GreaterThan": ">",
    "Equal": "=",
    "NotEqual": "!=",
}
_PARTS = {"=": ("and", "<=", ">="), "!=": ("or", ">", "<")}
_NARROW_FLOATS = {"float16": "<e", "float32": "<f"}


def parse_version2(text: str, deadline: Deadline, arithmetic: Arithmetic) -> Specification:
    walker = _walked(text, deadline, arithmetic, None)
    specification = walker.specification()
    if not walker.typed.has_left_out:
        return specification
    return _walked(text, deadline, arithmetic, walker.typed.input_ends(specification)).specification()


def _walked(text: str, deadline: Deadline, arithmetic: Arithmetic, ends: np.ndarray | None) -> "_Walker":
    walker = None
    for query, header, skipped_lines in syntax_trees(text, deadline):
        walker = walker or _Walker(declared_networks(query.networks, header), deadline, arithmetic, ends)
        for assertion in query.assertions:
            try:
                walker.add_assert(assertion.expr)
            except Refusal as refusal:
                refusal.line = walker.line + skipped_lines
                raise
    assert walker is not None  # a file with no batch has been refused
    return walker


class _Walker:
    def __init__(
        self, networks: tuple[DeclaredNetwork, ...], deadline: Deadline, arithmetic: Arithmetic, ends: np.ndarray | None
    ) -> None:
        self.line = 1  # of the last variable or number seen, in its batch
        self._networks, self._deadline, self._arithmetic = networks, deadline, arithmetic
        self._builder = FormulaBuilder()
        self._table = ProductTable()
        self._inputs = {tensor.name: tensor for network in networks for tensor in network.inputs}
        self._outputs = {tensor.name: tensor for network in networks for tensor in network.outputs}
        self._tensors = self._inputs | self._outputs
        self._output_size = sum(tensor.size for tensor in self._outputs.values())
        self.typed = TypedComparisons(self._builder, self._table, self._output_size, ends, deadline)
        self._rounded_asserts: list[Expression] = []
        self._judged_asserts: list[Expression] = []
        self._rounding_matters = self._judge_may_differ = False  # for the assert in hand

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
            self._output_size,
            self._input_declaration,
            self._table.products,
            self._networks,
            self.typed.sides,
            tuple(self._rounded_asserts),
            tuple(self._judged_asserts),
        )

    def add_assert(self, formula: Any) -> None:
        self._rounding_matters = self._judge_may_differ = False
        self._add_formula(formula)
        if self._rounding_matters:
            self._rounded_asserts.append(self._expression(formula))
        elif self._judge_may_differ:
            self._judged_asserts.append(self._expression(formula))

    def _add_formula(self, formula: Any) -> None:
        stack: list[tuple[Iterator[Any], bool]] = [(iter([formula]), True)]  # with whether it is outside any `or`
        while stack:
            self._deadline.check()
            node, is_certain = next(stack[-1][0], None), stack[-1][1]
            kind = type(node).__name__
            if node is None:
                stack.pop()
                if stack:
                    self._builder.close()
            elif kind in _CONNECTIVES:
                self._builder.open(_CONNECTIVES[kind])
                stack.append((iter(node.args), is_certain and kind == "And"))
            elif kind in _RELATIONS:
                self._add_comparison(node.lhs, _RELATIONS[kind], node.rhs, is_certain)
            else:
                raise Refusal(f"{kind} is not supported in a formula")

    def _add_comparison(self, left: Any, relation: str, right: Any, is_certain: bool) -> None:
        computes = type(left).__name__ in OPERATOR_OF or type(right).__name__ in OPERATOR_OF
        if relation in BOUND_KIND and isinstance(left, vnnlib.Var) and isinstance(right, vnnlib.Literal):
            tensors = [self._tensors[left.name]]
            variable = self._variable(left)
            self._builder.compare_variable(variable, relation, _number(right.lexeme, tensors[0].element_type))
        else:
            tensors = self._tensors_in(left, right)
            element_type = _type_of(tensors)
            sides = self._expression(left, element_type), self._expression(right, element_type)
            if sum(side.operations + 1 for side in sides) > limits.MAX_OPERANDS:
                raise Refusal(f"a comparison has more than {limits.MAX_OPERANDS:,} operands")
            is_typed = computes and element_type != REAL and self._arithmetic == "rounded"
            connective, *parts = _PARTS.get(relation, ("and", relation))
            self._builder.open(connective)
            for part in parts:
                if is_typed:
                    small, large = sides if "<" in part else sides[::-1]
                    comparison = Comparison(small, large, "=" not in part, np.dtype(element_type))
                    self.typed.add(comparison, is_certain and connective == "and")
                else:
                    self._builder.compare(self._term(sides[0], element_type), part, self._term(sides[1], element_type))
            self._builder.close()
        # An open interval may hold no float. The judge also rounds a `real` input, and the constants beside it.
        if computes:
            self._rounding_matters |= any(t.element_type != REAL or t.name in self._outputs for t in tensors)
        elif relation in ("<", ">", "!="):
            self._rounding_matters |= any(t.element_type != REAL and t.name in self._inputs for t in tensors)
        if computes or relation in ("<", ">", "!="):
            self._judge_may_differ |= any(t.element_type == REAL for t in tensors)

    def _tensors_in(self, *terms: Any) -> list[DeclaredTensor]:
        tensors, pending = [], list(terms)
        while pending:
            self._deadline.check()
            if isinstance(node := pending.pop(), vnnlib.Var):
                tensors.append(self._tensors[node.name])
            else:
                pending += node.children()
        return tensors

    def _expression(self, root: Any, element_type: str = REAL) -> Expression:
        steps: list[int | Constant | Step] = []
        pending = [(root, element_type, False)]  # the last says whether it is an operand of a sum or a product
        while pending:
            self._deadline.check()
            node, element_type, is_operand = pending.pop()
            kind = type(node).__name__
            if isinstance(node, vnnlib.Var):
                steps.append(self._variable(node))
            elif isinstance(node, vnnlib.Literal):
                self.line = node.line
                _number(node.lexeme, element_type, is_operand)
                steps.append(Constant(node.lexeme, None if element_type == REAL else np.dtype(element_type)))
            elif kind in OPERATOR_OF or kind in _RELATIONS or kind in _CONNECTIVES:
                if kind in _RELATIONS:
                    element_type = _type_of(self._tensors_in(node))
                operands = node.children()
                steps.append(Step(kind, len(operands)))
                pending += [(operand, element_type, kind in OPERATOR_OF) for operand in operands]
            else:
                raise Refusal(f"{kind} is not supported in a term")
        return Expression(tuple(reversed(steps)))

    def _term(self, side: Expression, element_type: str) -> Linear:
        """In exact arithmetic, but for its parts with no variable, which are numbers of the type."""

        def typed(term: Linear) -> Linear:
            if not term.coefficients and element_type.startswith("float"):
                term.constant = Fraction(_typed(rounded(term.constant), element_type))
            return term

        term: Linear = side.value(
            lambda variable: Linear({variable: 1}),
            lambda constant: typed(read_constant(constant.lexeme)),
            lambda kind, operands: typed(self._table.operate(kind, operands)),
            self._deadline,
        )
        return term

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


def _type_of(tensors: list[DeclaredTensor]) -> str:
    """The package checks that a comparison has one type, but lets `Real` stand beside any other."""
    types = {tensor.element_type for tensor in tensors}
    return types.pop() if len(types) == 1 else REAL


def _number(lexeme: str, element_type: str, is_operand: bool = False) -> float:
    value = read_float(lexeme)
    if "int" in element_type:
        if value != int(lexeme) and int(lexeme) != np.iinfo(element_type).max:
            raise Refusal(f"the whole number {quoted(lexeme)} is too long for float64 to hold exactly")
        if is_operand and not np.iinfo(element_type).min <= value <= np.iinfo(element_type).max:
            raise Refusal(f"the number {lexeme} is outside the range of {element_type}")
    return _typed(value, element_type)


def _typed(value: float, element_type: str) -> float:
    """The constant as a number of the type that its comparison has."""
    if (code := _NARROW_FLOATS.get(element_type)) is None:
        return value
    try:
        return float(struct.unpack(code, struct.pack(code, value))[0])
    except OverflowError:
        raise Refusal(f"the number {value:g} is not finite in {element_type}") from None
