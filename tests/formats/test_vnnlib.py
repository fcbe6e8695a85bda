import gzip
import re
from pathlib import Path

import numpy as np
import pytest

from rsb.formats.property import Goal, Property, Region
from rsb.formats.vnnlib import limits, version2_syntax
from rsb.formats.vnnlib.reader import read_property
from rsb.formats.vnnlib.writer import write_property
from rsb.support.deadline import Deadline, OutOfTime
from rsb.support.errors import InputError

SHARED = Path(__file__).resolve().parents[3] / "shared" / "vnncomp"
DECLARED = "(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real) (declare-const Y_1 Real)\n"
BOXED = DECLARED + "(assert (>= X_0 0)) (assert (<= X_0 1)) (assert (>= X_1 0)) (assert (<= X_1 1))\n"
NETWORK = "(vnnlib-version <2.0>)\n(declare-network n (declare-input X float32 [2]) (declare-output Y float32 [2]))\n"
BOXED2 = NETWORK + "(assert (and (>= X[0] 0.0) (<= X[0] 1.0) (>= X[1] 0.0) (<= X[1] 1.0)))\n"
UNIT = "[0, 1] [0, 1]"


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="p.vnnlib", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_property(tmp_path / name, **options)

    return read_text


def shown(prop):
    """Each region as `box: goal | goal`, with every digit."""
    return [f"{shown_box(region)}: {' | '.join(map(shown_goal, region.goals))}" for region in prop.regions]


def shown_number(value):
    return repr(float(value)).removesuffix(".0")


def shown_box(region):
    def bracket(excluded, index, pair):
        return pair[int(excluded is not None and excluded[index])]

    return " ".join(
        f"{bracket(region.lower_open, index, '[(')}{shown_number(lower)}, "
        f"{shown_number(upper)}{bracket(region.upper_open, index, '])')}"
        for index, (lower, upper) in enumerate(zip(region.lower, region.upper, strict=True))
    )


def shown_goal(goal):
    rows = []
    for row, limit in enumerate(goal.limits):
        sides = [("y", goal.outputs)] + ([] if goal.inputs is None else [("x", goal.inputs)])
        terms = [f"{shown_number(a)}{name}{i}" for name, side in sides for i, a in enumerate(side[row]) if a]
        rows.append(f"{' '.join(terms)} {'<' if goal.strict[row] else '<='} {shown_number(limit)}")
    return ", ".join(rows) or "any"


def assert_refused(read, text, message):
    with pytest.raises(InputError, match=rf"p\.vnnlib[,:] {message}") as refusal:
        read(text)
    assert len(str(refusal.value).splitlines()) == 1


@pytest.mark.parametrize(
    ("formula", "goals"),
    [
        ("(>= Y_0 Y_1)", "-1y0 1y1 <= 0"),
        ("(< Y_0 1e-05)", "1y0 < 1e-05"),
        ("(> 2 Y_1)", "1y1 < 2"),
        ("(>= Y_0 (- 0.5))", "-1y0 <= 0.5"),
        ("(<= Y_0 +.5E1)", "1y0 <= 5"),
        ("(= Y_0 3)", "1y0 <= 3, -1y0 <= -3"),
        ("(not (= Y_0 3))", "-1y0 < -3 | 1y0 < 3"),
        ("(<= 1 Y_0 Y_1)", "-1y0 <= -1, 1y0 -1y1 <= 0"),
        ("(not (<= 1 Y_0 2))", "1y0 < 1 | -1y0 < -2"),
        ("(not (or (<= Y_0 1) (not (< Y_1 2))))", "-1y0 < -1, 1y1 < 2"),
        ("(<= (+ Y_0 (* 2 Y_1 3) 1) (- 5 Y_0 1))", "2y0 6y1 <= 3"),
        ("(<= (/ (- Y_0) 2 2) (/ 1 8))", "-0.25y0 <= 0.125"),
        ("(<= (+ X_0 X_1) Y_0)", "-1y0 1x0 1x1 <= 0"),
        ("(<= X_0 X_1)", "1x0 -1x1 <= 0"),
        ("(or (<= Y_0 1)(<= Y_1 2))", "1y0 <= 1 | 1y1 <= 2"),
        ("(or (and (<= Y_0 1) (<= Y_1 2)) (and (<= Y_1 3)))", "1y0 <= 1, 1y1 <= 2 | 1y1 <= 3"),
        ("(or false (<= Y_0 1) (< Y_1 Y_1))", "1y0 <= 1"),
        ("(and true (<= 1 2))", "any"),
        ("(<= Y_0 ; (<= Y_1 2)\n 1)", "1y0 <= 1"),
    ],
)
def test_goal_forms(read, formula, goals):
    assert shown(read(f"{BOXED}(assert {formula})")) == [f"{UNIT}: {goals}"]


@pytest.mark.parametrize(
    ("formula", "boxes"),
    [
        ("(<= X_0 2)", [UNIT]),
        ("(>= 0.5 X_0)", ["[0, 0.5] [0, 1]"]),
        ("(= X_1 0.25)", ["[0, 1] [0.25, 0.25]"]),
        ("(< 0 X_0 1)", ["(0, 1) [0, 1]"]),
        ("(and (< X_0 1) (<= X_0 0.5) (> X_1 (- 1)))", ["[0, 0.5] [0, 1]"]),
        ("(not (and (<= X_0 0.5)))", ["(0.5, 1] [0, 1]"]),
        ("(<= (* -2 X_0) -1)", ["[0.5, 1] [0, 1]"]),
        ("(<= (+ 0.1 0.2) X_0 0.3)", ["[0.3, 0.3] [0, 1]"]),
        ("(and ; (<= X_0 0.1)\n (<= X_0 0.5) ; (<= X_1 0.1)\n (<= X_1 0.5))", ["[0, 0.5] [0, 0.5]"]),
        ("(or (>= X_0 0.75) (>= X_0 2) (<= X_0 0.25))", ["[0.75, 1] [0, 1]", "[0, 0.25] [0, 1]"]),
        ("(> X_0 1)", []),
        ("(< 2 1)", []),
    ],
)
def test_box_forms(read, formula, boxes):
    assert shown(read(f"{BOXED}(assert {formula})")) == [f"{box}: any" for box in boxes]


def test_identical_boxes_merge_in_file_order_and_later_asserts_apply(read):
    branches = "(and (<= X_0 0.5) (<= Y_0 1)) (and (>= X_1 -0.0) (<= Y_0 2)) (and (<= Y_0 3) (>= 0.5 X_0)) (<= Y_0 4)"
    assert shown(read(f"{BOXED}(assert (or {branches}))(assert (<= Y_1 9))(assert (<= X_1 0.75))")) == [
        "[0, 0.5] [0, 0.75]: 1y1 <= 9, 1y0 <= 1 | 1y1 <= 9, 1y0 <= 3",
        "[0, 1] [0, 0.75]: 1y1 <= 9, 1y0 <= 2 | 1y1 <= 9, 1y0 <= 4",
    ]


def test_integer_inputs(read):
    prop = read(BOXED.replace("X_1 Real", "X_1 Int") + "(assert (or (< 0 X_1 1) (< 0 X_0 1) (> X_1 0.5)))")
    assert prop.integer.tolist() == [False, True]
    assert shown(prop) == ["(0, 1) [0, 1]: any", "[0, 1] (0.5, 1]: any"]


def test_harmless_commands(read):
    start = '(set-logic QF_LRA)(set-info :source |a ) b;\nc|)(set-option :name "x ( ;")'
    text = start + BOXED.replace("declare-const Y_0", "declare-fun Y_0 ()") + "(check-sat)(get-value (X_0))(exit)"
    assert shown(read(text)) == [f"{UNIT}: any"]


def test_eleven_thousand_mixed_branches(read):
    branches = "".join(f"(and (>= X_0 {i}) (<= X_0 {i}.5) (<= Y_0 {-i}))\n" for i in range(11_000))
    prop = read(f"{DECLARED}(assert (= X_1 0))(assert (or {branches}))")
    found = [(region.lower[0], region.upper[0], region.goals[0].limits[0]) for region in prop.regions]
    assert found == [(i, i + 0.5, -i) for i in range(11_000)]


def test_nesting_up_to_the_limit(read):
    depth = limits.MAX_NESTING // 2 - 1
    formula = "(or (<= Y_1 0) (and " * depth + "(<= Y_0 0)" + "))" * depth
    assert len(read(f"{BOXED}(assert {formula})").regions[0].goals) == depth + 1


@pytest.mark.parametrize("clean", [f"; é\n{BOXED}(assert (< Y_0 Y_1))\n", f"; é\n{BOXED2}(assert (< Y[0] Y[1]))\n"])
def test_files_as_people_save_them(read, clean):
    expected = [f"{UNIT}: 1y0 -1y1 < 0"]
    for line_end in ("\n", "\r\n", "\r", " \t\n\n"):
        assert shown(read("\ufeff" + clean.replace("\n", line_end))) == expected
    assert shown(read(gzip.compress(clean.encode()), "p.VNNLIB.GZ")) == expected


@pytest.mark.parametrize("change", [str.upper, str.lower])
def test_letter_case(read, change):
    assert shown(read(change(BOXED + "(assert (or (< Y_0 1e3)))"))) == [f"{UNIT}: 1y0 < 1000"]


@pytest.mark.parametrize(
    ("third_line", "cause"),
    [
        ("(assert (<= X_2 1))", "X_2 is not declared"),
        ("(assert (and (<= X_0 1) (<= X_2 1)))", "X_2 is not declared"),
        ("(assert (<= Y_2 Y_0))", "Y_2 is not declared"),
        ("(declare-const X_3 Real)", "X_3 is declared but X_2 is not"),
        ("(declare-const Y_5 Real)", "Y_5 is declared but Y_2 is not"),
        ("(declare-const X_1 Real)", "X_1 is declared twice"),
        ("(declare-const X_2 Real)(declare-const X_2 Real)", "X_2 is declared twice"),
        ("(declare-const X_2 Real)", "X_2 has no lower bound"),
        ("(declare-const X_2 Real)(assert (or (<= 0 X_2 1) (>= X_2 2)))", "X_2 has no upper bound"),
        ("(declare-const X_2 Real)(assert (<= 0 X_2))(assert (<= X_0 X_2))", "X_2 has no upper bound"),
        ("(declare-const X_999999999 Real)", "X_999999999 is past the limit"),
        ("(declare-const Z Real)", "expected a variable named like X_0 or Y_0, found 'Z'"),
        ("(declare-const X_2 Bool)", "X_2 must be Real or Int, found 'Bool'"),
        ("(declare-const Y_2 Int)", "Y_2 must be Real, found 'Int'"),
        ("(declare-fun X_2 (Real) Real)", ".* may take no arguments"),
        ("(assert (<= (/ 1 Y_1) 1))", "division by a variable"),
        ("(assert (<= (/ Y_1 0) 1))", "division by zero"),
        ("(assert (<= (/ Y_1) 1))", "'/' has too few operands"),
        ("(assert (<= (abs Y_1) 1))", "'abs' is not supported"),
        ("(assert (=> (<= Y_0 1) (<= Y_1 1)))", "'=>' is not supported"),
        ("(assert (<= X_0 NaN))", "the number 'NaN' is not finite"),
        ("(assert (<= Y_0 -inf))", "the number '-inf' is not finite"),
        ("(assert (<= X_0 1e999))", "the number '1e999' is not finite"),
        ("(assert (<= Y_0 (* 1e300 1e300)))", "a computed number is not finite"),
        ("(assert (<= (* 1e-300 1e-300 Y_0) 0))", "a computed number is too small"),
        ("(assert (<= Y_0 (*" + " 1e300" * 20 + ")))", "a computed number needs more than"),
        ("(assert (<= Y_0 0." + "1" * 2000 + "))", "the number .* is longer than"),
        ("(assert (<= X_0 0,5))", "expected a number or a variable, found '0,5'"),
        ("(assert (<= X_0 1_0))", "expected a number or a variable, found '1_0'"),
        ("(assert (<= Y_0))", "'<=' has too few operands"),
        ("(assert (or))", "'or' is empty"),
        ("(assert Y_0)", "expected a formula"),
        ("(assert (<= Y_0 1) (<= Y_1 1))", "'assert' takes one formula"),
        ("(assert (not (<= Y_0 1) (<= Y_1 1)))", "'not' takes one formula"),
        ("(assert (or (<= Y_0 1)\n\n", r"'\(or' is never closed"),
        ("(assert (<= Y_0 1)\n(assert (<= Y_1 1))", r"'\(assert' is never closed"),
        ("(set-logic QF_LRA\n(assert (<= Y_1 1)))", r"'\(set-logic' is never closed"),
        ('(echo "a)\n(assert (<= Y_1 1))(echo ")', r"'\(echo' is never closed"),
        ("(assert (<= Y_0 1)))", r"expected '\(' to start a command, found '\)'"),
        ("(push 1)", "expected a supported command .* found 'push'"),
        ("(check-sat)(assert (<= X_0 0.5))", "an assert after 'check-sat'"),
        ("(assert " + "(not " * 5000, "parentheses nest more than 1,000 deep"),
        ("(assert (<= " + "(- " * 5000, "parentheses nest more than 1,000 deep"),
        ("(assert (or (<= Y_0 1) (<= Y_1 1)))" * 60, "the asserts expand to more than 200,000 disjuncts"),
    ],
    ids=lambda value: value[:40],
)
def test_refusals_name_line_and_cause(read, third_line, cause):
    assert_refused(read, BOXED + third_line, f"line 3: {cause}")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "line 1: no input is declared"),
        ("(declare-const X_0 Real)", "line 1: no output is declared"),
        (BOXED.encode("utf-16"), "not UTF-8"),
        (gzip.compress(BOXED.encode(), mtime=0), "not UTF-8 .* name it .gz"),
    ],
    ids=["empty", "no output", "utf-16", "gzip"],
)
def test_unusable_files(read, content, cause):
    assert_refused(read, content, cause)


def test_unreadable_files(read, tmp_path):
    with pytest.raises(InputError, match="absent: cannot be read"):
        read_property(tmp_path / "absent")
    for content in (BOXED, gzip.compress(BOXED.encode())[:-10]):
        with pytest.raises(InputError, match="not a valid gzip file"):
            read(content, "p.vnnlib.gz")


@pytest.mark.parametrize(
    ("limit", "text", "cause"),
    [
        ("MAX_DISJUNCTS", BOXED + "(assert (or" + " false" * 11 + "))", "line 3: there are more than 10 disjuncts"),
        ("MAX_OPERANDS", BOXED + "(assert (<= 0 (+" + " Y_0" * 10 + ")))", "line 3: a comparison has more than 10"),
        ("MAX_OPERANDS", BOXED2 + "(assert (<= 0.0 (+" + " Y[0]" * 10 + ")))", "line 4: a comparison has more than"),
        ("MAX_COEFFICIENTS", BOXED + "(assert (<= Y_0 Y_1))" * 6, "line 3: .* more than 10 coefficients"),
        ("MAX_STORED_NUMBERS", BOXED + "(assert (or (< X_0 1) (< X_1 1) (> X_0 0)))", "the boxes and goals need"),
        ("MAX_STORED_NUMBERS", BOXED + "(assert (= X_0 Y_0))", "the boxes and goals need"),
        ("MAX_PRODUCTS", BOXED + "(assert (<= 0 (*" + " Y_0" * 12 + ")))", "line 3: there are more than 10 products"),
        ("MAX_FACTOR_COEFFICIENTS", BOXED + "(assert (<= 0 (*" + " Y_0" * 7 + ")))", "line 3: the factors of"),
        ("MAX_VERSION2_COMMAND", BOXED2, "line 1: a VNN-LIB 2.0 command is longer than 10"),
    ],
    ids=lambda value: value[-20:],
)
def test_limits(read, monkeypatch, limit, text, cause):
    monkeypatch.setattr(limits, limit, 10)
    assert_refused(read, text, cause)


def test_size_limit_applies_after_gunzip(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHARACTERS", 10_000)
    with pytest.raises(InputError, match="longer than 10,000 characters"):
        read(gzip.compress((BOXED + " " * 10_000).encode()), "p.vnnlib.gz")


class CountedDeadline(Deadline):
    def __init__(self, checks):
        self.checks = checks

    def check(self):
        self.checks -= 1
        if self.checks < 0:
            raise OutOfTime


@pytest.mark.parametrize(
    "text",
    [
        BOXED + "(assert (<= Y_0 1))" * 2000,
        BOXED + "(assert (or (<= Y_0 1) (<= Y_1 1)))" * 11,
        BOXED2 + "(assert (or" + " (<= Y[0] 1.0)" * 2000 + "))",
    ],
    ids=["parsing", "expansion", "version 2"],
)
def test_deadline_stops_long_work(read, text):
    with pytest.raises(OutOfTime):
        read(text, deadline=CountedDeadline(1000))


@pytest.mark.parametrize(
    ("formula", "regions"),
    [
        ("(> (- Y[0] Y[1] 1.0) (* 2.0 (- X[1])))", [f"{UNIT}: -1y0 1y1 -2x1 < -1"]),
        ("(!= Y[0] 0.1)", [f"{UNIT}: -1y0 < -0.1 | 1y0 < 0.1"]),
        ("(== X[0] (+ 0.1 0.2))", ["[0.3, 0.3] [0, 1]: any"]),
        (
            "(or (and (< X[0] 0.25) (<= Y[0] -1.5)) (and (<= 0.75 X[0]) (>= Y[1] 2.0)))",
            ["[0, 0.25) [0, 1]: 1y0 <= -1.5", "[0.75, 1] [0, 1]: -1y1 <= -2"],
        ),
    ],
)
def test_version2_forms(read, formula, regions):
    assert shown(read(f"{BOXED2.replace('float32', 'real')}(assert {formula})")) == regions


@pytest.mark.parametrize(
    ("word", "number"), [("float16", np.float16), ("float32", np.float32), ("float64", float), ("Real", float)]
)
def test_version2_constants_have_the_declared_type(read, word, number):
    asserts = "(assert (<= X[0] 0.1)) (assert (<= 0.7 X[1])) (assert (<= (* 0.3 Y[0]) (* 0.1 0.7)))"
    [region] = read(BOXED2.replace("float32", word) + asserts).regions
    found = region.upper[0], region.lower[1], region.goals[0].outputs[0, 0]
    assert found == tuple(float(number(value)) for value in (0.1, 0.7, 0.3))
    assert region.goals[0].limits[0] == pytest.approx(float(number(0.1) * number(0.7)), rel=1e-15)


@pytest.mark.parametrize(
    ("asserts", "box"),
    [
        ("(assert (<= 0.5 X_2 X_0))", "[0.5, 1]"),
        ("(assert (= (* 3 X_2) (- X_0 X_1)))", "[-0.33333333333333337, 0.33333333333333337]"),
        ("(declare-const X_3 Real)(assert (= X_2 (+ X_3 1)))(assert (= X_3 X_0))", "[1, 2] [0, 1]"),
    ],
)
def test_missing_bounds_come_from_constraints_between_inputs(read, asserts, box):
    assert shown_box(read(f"{BOXED}(declare-const X_2 Real){asserts}").regions[0]) == f"{UNIT} {box}"


def test_each_product_is_one_further_output(read):
    prop = read(f"{BOXED}(assert (<= (+ (* 2 X_0 Y_1) (* Y_1 X_0) (* X_1 (+ X_1 1))) Y_0))(declare-const Y_2 Real)")
    assert shown(prop) == [f"{UNIT}: -1y0 3y3 1y4 <= 0"]


def test_version2_flattens_in_row_major_order(read):
    fixed = "".join(f"(assert (== X[{i},{j}] {3 * i + j}.0))" for j in range(3) for i in range(2))
    prop = read(NETWORK.replace("X float32 [2]", "X float32 [2, 3]") + fixed)
    assert prop.regions[0].lower.tolist() == [0, 1, 2, 3, 4, 5]


def test_version2_scalar_integer_keeps_to_its_type(read):
    prop = read(NETWORK.replace("X float32 [2]", "X uint8 []") + "(assert (> X 3))")
    assert prop.integer.tolist() == [True]
    assert shown(prop) == ["(3, 255]: any"]


def test_version2_batches_keep_every_assert_and_line(read, monkeypatch):
    monkeypatch.setattr(version2_syntax, "_BATCH_CHARACTERS", 1)
    text = BOXED2 + "".join(f"(assert (<= Y[0] {i}.0)) ; (assert\n" for i in range(30))
    assert read(text).regions[0].goals[0].limits.tolist() == list(range(30))
    for fault in ("(<= Y[2] 1.0)", "(<= Y[-1] 1.0)", "(not)", "(<= é 1.0)"):
        assert_refused(read, f"{text}(assert {fault})", "line 34: ")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            BOXED2.replace(
                "(assert", "(declare-network n (declare-input A real []) (declare-output B real []))(assert"
            ),
            "line 3: the network n is declared twice",
        ),
        (BOXED2.replace("Y float32", "Y Float32"), "line 2: the element type 'Float32' of Y"),
        (BOXED2.replace("float32", "float16") + "(assert (<= Y[0] 70000.0))", "line 4: .* not finite in float16"),
        (BOXED2.replace("Y float32 [2]", "Y float32 [99999,99999]"), "line 2: Y is past the limit"),
        (BOXED2.replace("(<= X[1] 1.0)", ""), r"line 2: X\[1\] has no upper bound"),
        (BOXED2.replace("(vnnlib-version <2.0>)", ""), r"line 2: .* must start with \(vnnlib-version"),
        (BOXED2.replace("<2.0>", "<3.0>"), "line 1: Incompatible VNNLib version"),
        (NETWORK, "line 2: there is no assert"),
        (BOXED2 + "(assert (<= Z[0] 1.0))", "line 4: Undeclared variable: Z"),
        (BOXED2 + "(assert (<= Y[-1] 1.0))", r"line 4: Y\[-1\] is outside the shape"),
        (BOXED2 + "(assert (<= Y[99999999999999999999] 1.0))", "a number is too large"),
        (BOXED2 + "(assert (<= Y[0] 1.0e-5))", "line 4: .* without an exponent"),
        (BOXED2 + "\0(assert (<= Y[0] 1.0))", "line 4: unexpected character"),
        (BOXED2 + "(assert " + "(and " * 5000, "line 4: parentheses nest"),
    ],
    ids=lambda value: value[-24:],
)
def test_version2_refusals(read, text, cause):
    assert_refused(read, text, cause)


def test_writer_uses_the_plain_form(read, tmp_path):
    write_property(read(BOXED + "(assert (or (<= Y_1 Y_0) (> Y_1 -1e-5)))"), tmp_path / "out.vnnlib")
    assert (tmp_path / "out.vnnlib").read_text().split("\n\n")[2:] == [
        "(assert (<= X_0 1.0))\n(assert (>= X_0 0.0))\n(assert (<= X_1 1.0))\n(assert (>= X_1 0.0))",
        "(assert (or\n    (and (>= Y_0 Y_1))\n    (and (> Y_1 -0.00001))\n))\n",
    ]


@pytest.mark.parametrize("name", ["out.vnnlib", "out.vnnlib.gz"])
def test_writer_keeps_every_digit(tmp_path, name):
    values = np.random.default_rng(0).normal(size=(4, 3)) * [1e-300, 1, 1e300]
    goal = Goal(values[:2], values[2, :2], np.array([True, False]), values[2:])
    lower = np.array([0.1, -1e-30, 3], dtype=np.float32)
    prop = Property(3, 3, (Region(lower, np.array([1 / 3, 5e-324, 1.7e308]), (goal,)),), np.zeros(3, dtype=bool))
    write_property(prop, tmp_path / name)
    assert shown(read_property(tmp_path / name)) == shown(prop)


@pytest.mark.parametrize(
    "formula",
    [
        "false",
        "(or true (<= Y_0 1))",
        "(and (or (< X_0 0.5) (> X_0 0.5)) (or (<= Y_0 1) (= Y_1 Y_0)))",
        "(or (and (< X_0 0.5) (<= Y_0 1)) (> X_0 0.5) (and (< X_0 0.5) (< X_1 Y_0)))",
    ],
)
def test_writer_keeps_the_structure(read, tmp_path, formula):
    prop = read(BOXED.replace("X_1 Real", "X_1 Int") + f"(assert {formula})")
    write_property(prop, tmp_path / "out.vnnlib")
    again = read_property(tmp_path / "out.vnnlib")
    assert (shown(again), again.integer.tolist()) == (shown(prop), [False, True])


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the public benchmarks")
def test_public_specifications():
    paths = sorted(SHARED.glob("*/vnnlib/*.gz"))
    assert paths
    for path in paths:
        prop, text = read_property(path), gzip.decompress(path.read_bytes()).decode()
        assert prop.input_size == text.count("declare-const X_")
        for relation, side in ((">=", "lower"), ("<=", "upper")):
            written = sorted(map(float, re.findall(rf"\({relation} X_\d+ ([^)]+)\)", text)))
            assert sorted(np.concatenate([getattr(region, side) for region in prop.regions])) == written, path
        comparisons = len(re.findall(r"\([<>]=? Y_", text))
        assert all(sum(len(goal.limits) for goal in region.goals) == comparisons for region in prop.regions), path
