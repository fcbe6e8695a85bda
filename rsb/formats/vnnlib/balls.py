"""A sum of squares or of magnitudes of inputs that every disjunct bounds is a ball, which bounds can use whole."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from fractions import Fraction
from itertools import chain

import numpy as np

from ..ball import Ball
from . import limits
from .formula import BOUND_KINDS, UPPER, Conjunction, Row, Specification
from .products import MAGNITUDE, NO_BALL, Factor, output_column
from .refusal import Refusal

_LARGEST_WEIGHT = 1e100
_MOST_SHIFT = 1e-10  # of the radius, by rounding the centre to float64


def with_ball(specification: Specification) -> Specification:
    """The same query, with the largest ball taken out of its rows."""
    formula, products = copy(specification.formula), specification.products
    rows = sorted(formula.rows, key=lambda row: -len(row.variables)) if products else []
    for row in rows:
        if ball := _ball_of(row, specification):
            own, (lower, upper) = np.flatnonzero(ball.weight), ball.hull()
            formula.rows = [other for other in formula.rows if other is not row]
            formula.bound_codes, formula.bound_values = copy(formula.bound_codes), copy(formula.bound_values)
            formula.bound_codes.extend(np.append(BOUND_KINDS * own, BOUND_KINDS * own + UPPER).tolist())
            formula.bound_values.extend(np.append(lower[own], upper[own]).tolist())
            specification = replace(specification, formula=formula, ball=ball)
            specification = replace(specification, products=_still_read(specification))
            break
    if any(MAGNITUDE in pair for pair in specification.products):
        raise Refusal(NO_BALL)
    if len(specification.products) > limits.MAX_PRODUCTS:
        raise Refusal(f"there are more than {limits.MAX_PRODUCTS:,} products of variables")
    return specification


def _still_read(specification: Specification) -> tuple[tuple[Factor, Factor], ...]:
    """The products keep their places. A magnitude that nothing reads may as well be a square."""
    first, products = specification.first_product, specification.products
    readers: Iterator[Row | Factor] = chain(_all_rows(specification.formula), *products)
    read = {output_column(variable, first) - first for one in readers for variable in one.variables if variable < 0}
    if max(read, default=-1) < 0:
        return ()
    return tuple((a, a if b == MAGNITUDE and place not in read else b) for place, (a, b) in enumerate(products))


def _all_rows(formula: Conjunction) -> Iterator[Row]:
    waiting = [formula]
    while waiting:
        yield from (part := waiting.pop()).rows
        waiting += (branch for branches in part.choices for branch in branches)


def _ball_of(row: Row, specification: Specification) -> Ball | None:
    slopes: dict[int, Fraction] = {}
    terms: defaultdict[int, list[tuple[Fraction, Fraction]]] = defaultdict(list)  # weights and centres, by input
    orders, first = set(), specification.first_product
    for variable, coefficient in zip(row.variables, row.coefficients, strict=True):
        if variable >= 0:
            slopes[variable] = Fraction(coefficient)
            continue
        if (place := output_column(variable, first) - first) < 0 or coefficient < 0:
            return None
        factor, other = specification.products[place]
        if other not in (factor, MAGNITUDE) or not factor.is_of_one_input:
            return None
        orders.add(order := 1 if other == MAGNITUDE else 2)
        scale = Fraction(factor.coefficients[0])
        terms[factor.variables[0]].append(
            (Fraction(coefficient) * abs(scale) ** order, -Fraction(factor.constant) / scale)
        )
    if len(orders) != 1 or not slopes.keys() <= terms.keys() or specification.integer[list(terms)].any():
        return None
    if order == 1 and (slopes or any(len(own) > 1 for own in terms.values())):
        return None

    room, weights, centres = Fraction(row.relaxed_limit), [], []
    for variable, own in terms.items():
        weight, centre = own[0]
        if len(own) > 1 or variable in slopes:  # complete the square
            weight = sum((w for w, _ in own), Fraction(0))
            centre = (sum(w * c for w, c in own) - slopes.get(variable, Fraction(0)) / 2) / weight
            room += weight * centre**2 - sum(w * c**2 for w, c in own)
        weights.append(weight)
        centres.append(centre)
    with suppress(OverflowError):
        ball = Ball(np.zeros(size := len(specification.integer)), np.zeros(size), 1 if order == 1 else 2)
        own_weights = np.array([math.pow(weight / room, 1 / order) if room > 0 else 0.0 for weight in weights])
        ball.centre[list(terms)], ball.weight[list(terms)] = list(map(float, centres)), own_weights
        shift = own_weights @ [float(abs(centre - Fraction(float(centre)))) for centre in centres]
        if 1 / _LARGEST_WEIGHT < own_weights.min() <= own_weights.max() < _LARGEST_WEIGHT and shift < _MOST_SHIFT:
            return ball
    return None
