"""Walks VNN-LIB 2.0 syntax trees into a formula. The package's own conversion to boxes loses input disjunctions."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import vnnlib

from rsb.support import Deadline

from . import limits
from .formula import BOUND_KIND, FormulaBuilder, Specification
from .linear import Linear, Operation, read_constant, read_float
from .refusal import Refusal, line_at
from .version2_syntax import syntax_trees

_CONNECTIVES = {"And": "and", "Or": "or"}
_RELATIONS = {"LessEqual": "<=", "LessThan": "<", "GreaterEqual": ">=", "GreaterThan": ">", "Equal": "="}
_OPERATORS = {"Plus": "+", "Minus": "-", "Negate": "-", "Multiply": "*"}
_REAL_TYPES = ("Real", "F16", "BF16", "F32", "F64")
_INTEGER_RANGES = {f"I{bits}": (-(2.0 ** (bits - 1)), 2.0 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)} | {
    f"U{bits}": (0.0, 2.0**bits - 1) for bits in (8, 16, 32, 64)
}


def parse_version2(text: str, deadline: Deadline) -> Specification:
    walker = None
    for query, skipped_lines in syntax_trees(text, deadline):
        walker = walker or _Walker(query.networks, text, deadline)
        for assertion in query.assertions:
            try:
                walker.add_formula(assertion.expr)
            except Refusal as refusal:
                refusal.line = walker.line + skipped_lines
                raise
    assert walker is not None  # a file with no batch has been refused
    return walker.specification()


def _keyword_line(text: str, keyword: str, skip: int = 0) -> int:
    """The line of a declaration, which the syntax tree does not record."""
    for match in re.finditer(rf';[^\n]*|"[^"\n]*"|({keyword})', text):
        if match[1] and (skip := skip - 1) < 0:
            return line_at(text, match.start())
    return 1


def _only_network(networks: tuple[Any, ...], text: str) -> Any:
    network = networks[0]
    for keyword, allowed, declared, cause in (
        ("declare-network", 1, networks, "several networks are"),
        ("declare-hidden", 0, network.hidden, "hidden nodes are"),
        ("declare-input", 1, network.inputs, "several input tensors are"),
        ("declare-output", 1, network.outputs, "several output tensors are"),
    ):
        if len(declared) > allowed:
            raise Refusal(f"{cause} not supported ({keyword})", _keyword_line(text, keyword, allowed))
    variables = 0
    for keyword, tensor, types in (
        ("declare-input", network.inputs[0], (*_REAL_TYPES, *_INTEGER_RANGES)),
        ("declare-output", network.outputs[0], _REAL_TYPES),
    ):
        variables += math.prod(tensor.shape)
        if tensor.dtype.name not in types:
            cause = f"the element type {tensor.dtype.name} of {tensor.name} is not supported"
            raise Refusal(cause, _keyword_line(text, keyword))
        if variables > limits.MAX_VARIABLES:
            cause = f"{tensor.name} is past the limit of {limits.MAX_VARIABLES:,} variables"
            raise Refusal(cause, _keyword_line(text, keyword))
    return network


class _Walker:
    def __init__(self, networks: tuple[Any, ...], text: str, deadline: Deadline) -> None:
        self.line = 1  # of the last variable or number seen, in its batch
        self._text = text
        self._deadline = deadline
        self._builder = FormulaBuilder()
        self._operands = 0
        network = _only_network(networks, text)
        [inputs], [outputs] = network.inputs, network.outputs
        self._input_name, self._input_shape = inputs.name, inputs.shape
        self._integer_range = _INTEGER_RANGES.get(inputs.dtype.name)
        self._output_size = math.prod(outputs.shape)

    def specification(self) -> Specification:
        input_size = math.prod(self._input_shape)
        if self._integer_range:
            for index in range(input_size):
                self._deadline.check()
                self._builder.compare_variable(index, ">=", self._integer_range[0])
                self._builder.compare_variable(index, "<=", self._integer_range[1])
        integer = np.full(input_size, self._integer_range is not None)
        return Specification(self._builder.formula, integer, self._output_size, self._input_declaration)

    def add_formula(self, formula: Any) -> None:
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
            self._builder.compare_variable(self._variable(left), relation, read_float(right.lexeme))
        else:
            self._operands = 0
            self._builder.compare(self._term(left), relation, self._term(right))

    def _term(self, root: Any) -> Linear:
        stack: list[tuple[Operation, Iterator[Any]]] = [(Operation("+"), iter([root]))]
        while True:
            self._deadline.check()
            operation, operands = stack[-1]
            node = next(operands, None)
            if node is None:
                stack.pop()
                if not stack:
                    return operation.result()
                stack[-1][0].take(operation.result())
            elif operator := _OPERATORS.get(type(node).__name__):
                stack.append((Operation(operator), iter(node.children())))
            else:
                operation.take(self._operand(node))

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
        indices, shape = node.indices, node.shape
        # The package lets negative indices through.
        if len(indices) != len(shape) or not all(0 <= index < size for index, size in zip(indices, shape, strict=True)):
            raise Refusal(f"{node.name}{indices} is outside the shape {shape}")
        flat = 0
        for index, size in zip(indices, shape, strict=True):
            flat = flat * size + index
        return flat if node.kind == vnnlib.SymbolKind.Input else ~flat

    def _input_declaration(self, flat: int) -> tuple[str, int]:
        indices = [int(index) for index in np.unravel_index(flat, self._input_shape)]
        return f"{self._input_name}{indices or ''}", _keyword_line(self._text, "declare-input")
