"""Inputs that a query equates become one input. As two, their difference would loosen every bound."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import scipy  # loads `sparse.csgraph`, which is slow to import, on first use

from rsb.support import Deadline

from .formula import BOUND_KINDS, Conjunction, FormulaBuilder, Specification
from .linear import Linear
from .products import Factor


def merge_equal_inputs(
    specification: Specification, kinds: np.ndarray, deadline: Deadline
) -> tuple[Specification, np.ndarray]:
    """The same query on fewer inputs, and for each declared input the one that stands for it.

    Only inputs of one kind (int [inputs]) are merged. The new inputs are in the order of their kinds.
    """
    leaders = _leaders(specification.formula, kinds)
    kept = np.unique(leaders)
    kept = kept[np.argsort(kinds[kept], kind="stable")]
    places = np.empty(len(kinds), int)
    places[kept] = np.arange(len(kept))
    sources = places[leaders]
    integer = np.zeros(len(kept), bool)
    integer[sources[specification.integer]] = True

    def renamed(factor: Factor) -> Factor:
        return replace(factor, variables=tuple(_renamed(variable, sources) for variable in factor.variables))

    return replace(
        specification,
        formula=_substituted(specification.formula, sources, deadline),
        integer=integer,
        declaration=lambda index: specification.declaration(int(kept[index])),
        products=tuple((renamed(left), renamed(right)) for left, right in specification.products),
        sides=tuple((side.renamed(partial(_renamed, sources=sources)), dtype) for side, dtype in specification.sides),
    ), sources


def _leaders(formula: Conjunction, kinds: np.ndarray) -> np.ndarray:
    """For each input, the first one that equals it in every disjunct."""
    at_most = {
        row.variables if row.coefficients[0] > 0 else row.variables[::-1]
        for row in formula.rows
        if len(row.variables) == 2 and min(row.variables) >= 0 and not sum(row.coefficients)
        if not (row.limit or row.slack)
    }
    pairs = np.array([(a, b) for a, b in at_most if (b, a) in at_most and kinds[a] == kinds[b]], int).reshape(-1, 2)
    graph = scipy.sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(kinds), len(kinds)))
    groups = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    return np.unique(groups, return_index=True)[1][groups]


def _substituted(formula: Conjunction, sources: np.ndarray, deadline: Deadline) -> Conjunction:
    """The builder folds the rows that lose their variables, and makes a bound of one that is left with one input."""
    builder = FormulaBuilder()
    builder.add_truth(formula.cases > 0)
    stack: list[Iterator[Conjunction | list[Conjunction]]] = [iter([formula])]
    while stack:
        part = next(stack[-1], None)
        if part is None:
            stack.pop()
            if stack:
                builder.close()
        elif isinstance(part, list):
            builder.open("or")
            stack.append(iter(part))
        else:
            builder.open("and")
            inputs, kinds = np.divmod(np.array(part.bound_codes, int), BOUND_KINDS)
            builder.add_bounds((BOUND_KINDS * sources[inputs] + kinds).tolist(), part.bound_values)
            for row in part.rows:
                deadline.check()
                left = Linear({})
                for variable, coefficient in zip(row.variables, row.coefficients, strict=True):
                    left.add(Linear({_renamed(variable, sources): Fraction(coefficient)}), 1)
                builder.compare(left, "<" if row.strict else "<=", Linear({}, Fraction(row.limit)), row.slack)
            stack.append(iter(part.choices))
    return builder.formula


def _renamed(variable: int, sources: np.ndarray) -> int:
    return variable if variable < 0 else int(sources[variable])
