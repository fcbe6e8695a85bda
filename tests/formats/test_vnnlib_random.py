"""Random formulas against their direct evaluation, and damaged files."""

import math
import operator
import random
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsb.formats.vnnlib.reader import read_property
from rsb.formats.vnnlib.writer import write_property
from rsb.support.errors import InputError

QUICK = settings(derandomize=True, database=None, deadline=None, max_examples=100)
NAMES = ["X_0", "X_1", "Y_0", "Y_1"]
BOX = ("and", (">=", "X_0", -1.0), ("<=", "X_0", 1.0), (">=", "X_1", -1.0), ("<=", "X_1", 1.0))
HEADERS = {
    1: "".join(f"(declare-const {name} Real)\n" for name in NAMES),
    2: "(vnnlib-version <2.0>)\n(declare-network n (declare-input X real [2]) (declare-output Y real [2]))\n",
}
RELATIONS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt, "=": operator.eq}
GRID = [-1.5, -1.0, -0.5, 0.0, 0.5, 1.0]  # coarse, so that points often lie on a boundary


def random_term(rng, version, depth=2):
    if depth == 0 or rng.random() < 0.6:
        return rng.choice(NAMES + GRID)
    head = rng.choice("+-*/" if version == 1 else "+-*")
    first = random_term(rng, version, depth - 1)
    if head in "*/":
        return (head, first, rng.choice([-1.0, 1.0]))
    return (head, first, *(random_term(rng, version, depth - 1) for _ in range(rng.randint(head == "+", 1))))


def random_formula(rng, version, depth=3):
    if depth and rng.random() < 0.75:
        head = rng.choice(["and", "or", "or", "not"] if version == 1 else ["and", "or"])
        return (head, *(random_formula(rng, version, depth - 1) for _ in range(1 if head == "not" else 2)))
    relation = rng.choice(list(RELATIONS))
    if rng.random() < 0.4:
        return (relation, rng.choice(NAMES), rng.choice(GRID))
    if rng.random() < 0.2:
        return (relation, ("*", rng.choice([-2.0, 0.5]), rng.choice(NAMES)), rng.choice(GRID))
    return (relation, *(random_term(rng, version) for _ in range(rng.choice([2, 2, 3]) if version == 1 else 2)))


def written(node, version):
    if isinstance(node, tuple):
        return f"({' '.join(written(part, version) for part in node)})"
    if version == 2 and node in NAMES:
        return f"{node[0]}[{node[2]}]"
    return "==" if version == 2 and node == "=" else str(node)


def evaluated(node, point):
    if not isinstance(node, tuple):
        return point.get(node, node)
    head, values = node[0], [evaluated(part, point) for part in node[1:]]
    if head in RELATIONS:
        return all(RELATIONS[head](left, right) for left, right in pairwise(values))
    if head == "-":
        return values[0] - sum(values[1:]) if values[1:] else -values[0]
    if head == "/":
        return values[0] / values[1]
    return not values[0] if head == "not" else {"and": all, "or": any, "+": sum, "*": math.prod}[head](values)


def is_unsafe(prop, inputs, outputs):
    for region in prop.regions:
        above = np.where(region.lower_open, inputs > region.lower, inputs >= region.lower)
        below = np.where(region.upper_open, inputs < region.upper, inputs <= region.upper)
        if (above & below).all() and any(goal.is_met(inputs, outputs) for goal in region.goals):
            return True
    return False


def random_file(rng, version):
    formulas = [random_formula(rng, version), BOX, random_formula(rng, version, 1)]
    return formulas, HEADERS[version] + "".join(f"(assert {written(formula, version)})\n" for formula in formulas)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("random") / "p.vnnlib"


@pytest.mark.parametrize("version", [1, 2])
@QUICK
@given(seed=st.integers(0, 2**32))
def test_property_and_its_rewrite_agree_with_the_formula(path, version, seed):
    rng = random.Random(seed)
    formulas, text = random_file(rng, version)
    path.write_text(text)
    prop = read_property(path)
    write_property(prop, path)
    rewritten = read_property(path)
    for _ in range(40):
        point = np.array(rng.choices(GRID, k=4))
        expected = evaluated(("and", *formulas), dict(zip(NAMES, point, strict=True)))
        assert is_unsafe(prop, point[:2], point[2:]) == expected, text
        assert is_unsafe(rewritten, point[:2], point[2:]) == expected, text


DAMAGE = st.sampled_from([*'()()-;|"[],\n\0 9.é', "", "X_7", "e999", "nan", "(assert", "(not ", "(*", "(exit)"])


@pytest.mark.parametrize("version", [1, 2])
@settings(QUICK, max_examples=300)
@given(seed=st.integers(0, 2**32), insertions=st.lists(DAMAGE, min_size=1, max_size=3))
def test_damaged_text_gives_a_property_or_one_line(path, version, seed, insertions):
    rng = random.Random(seed)
    _, text = random_file(rng, version)
    for insertion in insertions:
        start = rng.randrange(len(text) + 1)
        text = text[:start] + insertion + text[start + rng.choice([0, 0, 1, 3, 40]) :]
    path.write_text(text, encoding="utf-8")
    try:
        prop = read_property(path)
    except InputError as error:
        assert str(error).startswith(str(path)) and len(str(error).splitlines()) == 1
    else:
        for region in prop.regions:
            assert np.isfinite([region.lower, region.upper]).all() and (region.lower <= region.upper).all()
            assert region.goals and all(np.isfinite(goal.limits).all() for goal in region.goals)
