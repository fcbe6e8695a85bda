"""Attention, and the Einsum that Keras writes it with."""

import math
import string

import numpy as np

from .activations import tanh
from .arithmetic import matrix_product
from .builder import Builder
from .layout import check_result_shape, move
from .masks import unmasked
from .node import Node, Operator
from .normalising import PRECISIONS
from .recording import doubting, recorder
from .refusal import Refusal
from .roundings import stored
from .softmax import masked_softmax
from .tensor import Computed, Value, as_computed


def _attention(node: Node) -> Value:
    if any(map(node.has_input, (4, 5, 6))):
        raise Refusal("a cache of keys and values is not supported")
    node.choice("softmax_precision", PRECISIONS)
    node.without_effect("qk_matmul_output_mode")  # it concerns an output that is refused
    builder = node.builder

    def by_head(index: int, attribute: str) -> Computed:
        """[batch, heads, sequence, features]"""
        tensor = node.computed(index)
        if tensor.ndim == 4:
            node.choice(attribute, (tensor.shape[1],))
            return tensor
        return tensor.take(tensor.positions().reshape(*tensor.shape[:2], node.attribute(attribute), -1).swapaxes(1, 2))

    queries, keys, values = by_head(0, "q_num_heads"), by_head(1, "kv_num_heads"), by_head(2, "kv_num_heads")
    shared = np.arange(keys.shape[1]).repeat(queries.shape[1] // keys.shape[1])
    keys, values = keys.take(keys.positions()[:, shared].swapaxes(2, 3)), values.take(values.positions()[:, shared])
    precision = recorder().precision

    def kept(tensor: Computed) -> Computed:
        return stored(tensor, precision) if precision.is_narrow else tensor

    # The scale is a float32, and its root may go into the queries and the keys, which are then stored.
    with doubting(6 * max(precision.stored.unit, 2.0**-24) / precision.inner.unit):
        scores = kept(as_computed(matrix_product(queries, keys, builder)))
        scores = kept(scores * node.attribute("scale", queries.shape[3] ** -0.5))
    if cap := node.attribute("softcap", 0.0):
        scores = kept(kept(tanh(kept(scores * (1 / cap)), builder)) * cap)

    is_hidden = ~np.tri(*scores.shape[2:], dtype=np.bool_) & node.flag("is_causal")
    if node.has_input(3):
        if node.input(3).shape[-1] != scores.shape[-1]:
            raise Refusal(f"the mask's last axis must have length {scores.shape[-1]}")
        shifts, hides = (
            (np.zeros(()), ~node.constant(3)) if node.type_of(3).kind == "b" else unmasked(node.input(3), builder)
        )
        scores, is_hidden = kept(scores + shifts), is_hidden | hides
    result = as_computed(matrix_product(masked_softmax(scores, is_hidden, -1, builder), values, builder))
    if node.input(0).ndim == 4:
        return result
    return result.take(result.positions().swapaxes(1, 2).reshape(*node.input(0).shape[:2], -1))


def _read_equation(equation: str, operands: list[Value]) -> tuple[list[str], str]:
    """The letters of each operand and of the result, with spare letters in place of any ellipsis."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)
    terms, longest = [], 0
    for term, operand in zip(left.split(","), operands, strict=True):
        count = max(operand.ndim - len(term) + 3, 0) if "..." in term else 0
        terms.append(term.replace("...", spare[len(spare) - count :]))
        longest = max(longest, count)
    if not arrow:
        right = "..." + "".join(sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1))
    return terms, right.replace("...", spare[len(spare) - longest :])


def _contract(operands: list[Value], terms: list[str], kept: str, builder: Builder) -> Value:
    """Of two operands, as a product of one row and one column for each element of the result."""
    order = kept + "".join(dict.fromkeys(letter for letter in "".join(terms) if letter not in kept))

    def aligned(value: Value, term: str) -> Value:
        own = "".join(letter for letter in order if letter in term)
        lacking = [axis for axis, letter in enumerate(order) if letter not in term]
        return move(value, lambda array: np.expand_dims(np.einsum(f"{term}->{own}", array), lacking))

    left, right = map(aligned, operands, terms)
    shape = np.broadcast_shapes(left.shape, right.shape)
    summed = shape[len(kept) :]

    def line(value: Value, *ends: int) -> Value:
        outer = value.shape[: len(kept)]
        check_result_shape(value, outer + summed)
        return move(value, lambda array: np.broadcast_to(array, outer + summed).reshape(outer + ends))

    size = math.prod(summed)
    return matrix_product(line(left, 1, size), line(right, size, 1), builder).reshape(shape[: len(kept)])


def _einsum(node: Node) -> Value:
    operands = node.inputs()
    terms, wanted = _read_equation(node.attribute("equation"), operands)
    if len(operands) == 1:
        operands, terms = [*operands, np.ones((), node.type_of(0))], [*terms, ""]
    result, letters = operands[0], terms[0]
    for index in range(1, len(operands)):
        later = "".join(terms[index + 1 :]) + wanted
        kept = "".join(dict.fromkeys(letter for letter in letters + terms[index] if letter in later))
        result, letters = _contract([result, operands[index]], [letters, terms[index]], kept, node.builder), kept
    return move(result, lambda array: np.einsum(f"{letters}->{wanted}", array))


OPERATORS: dict[str, Operator] = {"Attention": _attention, "Einsum": _einsum}
