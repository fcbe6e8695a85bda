"""Every registered operator against `rsb/operators/contract.py`. Compiled members are called as the kernels do."""

from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rsb.operators as ops
from functions import FUNCTIONS, is_defined, mp, truth
from rsb.bounds.kernel import Dual
from rsb.compiled import WIDTH, kernel, load, store, total
from rsb.operators.linked import line_table
from rsb.operators.linked.curves import CURVES
from rsb.operators.registry import OPERATORS
from rsb.support import InputError

each_operator = pytest.mark.parametrize("op", OPERATORS, ids=lambda op: op.name)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=25)
ENDS = st.floats(-20, 20, width=32, allow_subnormal=False)
INTERVALS = st.tuples(ENDS, ENDS).map(sorted) | st.tuples(ENDS, st.floats(0, 0.1)).map(np.cumsum).map(np.float32)
SHARES = np.linspace(0, 1, WIDTH, dtype=np.float32)
ROUNDING = 2e-5  # of float32 lines on these intervals
BENDS = sorted({0.0, 1.0, np.pi, *(bend for curve in CURVES for bend in curve.bends)})
LENGTHS = st.builds(lambda digits, power: digits * 10.0**power, st.floats(1, 10), st.integers(-12, 4))
SIGNED = st.builds(lambda sign, length: sign * length, st.sampled_from([-1, 1]), LENGTHS)
HARD_INTERVALS = st.one_of(
    st.builds(lambda bend, below, above: (bend - below, bend + above), st.sampled_from(BENDS), LENGTHS, LENGTHS),
    st.builds(lambda bend, length: sorted((bend, bend + length)), st.sampled_from(BENDS), SIGNED),
    st.builds(lambda end, length: (end, end + length), SIGNED, LENGTHS),
)


@kernel
def _lines(kind, state, coefficient, z, step, gradient):
    """With no step, fit the lines and give the gradient; with one, turn them along `gradient`."""
    if step:
        ops.turn_lines(kind, state, 0, step, load(gradient, 0))
    else:
        ops.fit_lines(kind, state, 0)
        ops.place_lines(kind, state, 0)
        store(gradient, 0, ops.line_gradient(kind, state, 0, load(coefficient, 0), load(z, 0)))


@kernel
def _pointwise(kind, first, second, out):
    z = load(first, 0)
    store(out, 0, ops.value_at(kind, z))
    store(out, WIDTH, ops.derivative_at(kind, z, load(out, 0)))
    store(out, 2 * WIDTH, ops.blurred_derivative_at(kind, z, load(second, 0)))
    store(out, 3 * WIDTH, ops.split_point_of(kind, z, load(second, 0)))


@kernel
def _in_float64(kind, rows):
    lower, upper = load(rows, 2 * WIDTH), load(rows, 3 * WIDTH)
    least = total(ops.least_term(kind, load(rows, 0), load(rows, WIDTH), lower, upper))
    return least, ops.exact_value_at(kind, lower[0]), ops.gap_of(kind, lower[0], upper[0])


def lanes(values):
    return np.full(WIDTH, values, np.float32)


def pointwise(op, first, second):
    out = np.zeros(4 * WIDTH, np.float32)
    _pointwise(ops.kind_of(op.name), lanes(first), lanes(second), out)
    return SimpleNamespace(**dict(zip(("value", "slope", "blurred", "split"), out.reshape(4, -1), strict=True)))


def in_float64(op, *rows):
    return _in_float64(ops.kind_of(op.name), np.concatenate([np.full(WIDTH, row, float) for row in rows]))


def fitted(op, lower, upper, coefficient=1, z=0):
    """The same interval in each lane, with what is learned spread over its range and beyond."""
    state = Dual(*(lanes(0) for _ in Dual._fields[:-1]), np.zeros(WIDTH, np.int64))
    state.lower[:], state.upper[:], state.low_slope[:] = lower, upper, 1.2 * SHARES - 0.1
    state.tangent[:] = lower + state.low_slope * (upper - lower)
    _lines(ops.kind_of(op.name), state, lanes(coefficient), lanes(z), np.float32(0), gradient := lanes(0))
    return state, gradient


def turn(op, state, step, direction):
    _lines(ops.kind_of(op.name), state, lanes(0), lanes(0), np.float32(step), lanes(direction))


def heights(state, z):
    return state.low_slope * z + state.low_shift, state.high_slope * z + state.high_shift


def samples(lower, upper, count=2001):
    """A column of float64 points of the interval, with those where kinks and jumps lie."""
    lower, upper = float(lower), float(upper)
    whole = np.append(np.ceil(lower) + np.arange(2), np.floor(upper) - np.arange(2))
    special = np.concatenate([BENDS, whole, np.nextafter(whole, -np.inf), [-1e-300]])
    return np.append(np.linspace(lower, upper, count), special.clip(lower, upper))[:, None]


def tamed(op, interval):
    """Moved to where the function is defined, and neither large nor steep."""
    lower, upper = np.array(interval, np.float32)
    if not is_defined(op, -1, 1):
        return abs(lower) + np.float32(0.5), abs(lower) + np.float32(0.5) + (upper - lower)
    return (lower / 16, upper / 16) if op.name in ("exp", "cube", "square") else (lower, upper)


def is_divisible(op, lower, upper):
    if op.jumps_within is not None:
        return truth(op, lower) < truth(op, upper)
    return upper - lower > op.narrowest and (lower < 0 < upper or not op.is_rectifier)


def nearly_least(op, a, multiplier, lower, upper):
    """Points at which a f(z) - multiplier z is about least, found by zooming in on each of several stretches."""
    points = samples(lower, upper, 2)[:, 0]
    edges = np.unique(np.concatenate([points, np.clip([lower + 7, upper - 7, -9, 9], lower, upper)]))
    left, right = edges[:-1], edges[1:]
    for _ in range(8):
        z = np.linspace(left, right, 65)
        best, stretch = (a * op.exact(z) - multiplier * z).argmin(axis=0), np.arange(len(left))
        left, right = z[(best - 1).clip(0), stretch], z[(best + 1).clip(max=64), stretch]
    return np.unique(np.concatenate([points, left])).clip(lower, upper)


@each_operator
@seeded
@given(HARD_INTERVALS, SIGNED, st.floats(0, 1), st.floats(0.5, 2) | st.sampled_from([0.0, 1.0]))
@example((-6.0, 5.0), 2, 0.3, 1.0)
@example((-6.0, 5.0), -2, 0.3, 1.0)
@example((1e-9, 40.0), 1, 0.01, 1.0)
@example((1e-9, 40.0), -1, 0.01, 1.0)
@example((0.0, 3.0), -1, 0.1, 1.0)
@example((-0.0, 3.0), -1, 0.1, 1.0)
def test_the_least_term_is_never_above_the_true_minimum_and_hardly_below(op, interval, a, share, steepness):
    lower, upper = interval
    if not is_defined(op, lower, upper) or truth(op, upper) > 1e290:
        assert in_float64(op, a, 1, lower, upper)[0] == -np.inf
        assert not np.isfinite(op.image(np.array([lower]), np.array([upper]))).all()
        return
    # A multiplier near one of the curve's slopes puts the minimum inside, where it is hardest to find.
    touch = lower + share * (upper - lower)
    slope = float(pointwise(op, touch, 0).slope[0]) if op.jumps_within is None else 1.0
    multiplier = a * steepness * (slope if np.isfinite(slope) else 1.0)
    terms = [(a * truth(op, z), multiplier * mp.mpf(z)) for z in nearly_least(op, a, multiplier, lower, upper)]
    least, size = min(rise - fall for rise, fall in terms), max(abs(rise) + abs(fall) for rise, fall in terms)
    found = in_float64(op, a, multiplier, lower, upper)[0] / WIDTH
    left_to_the_rows = 0 if op.is_linked else 1e-15 * size + 1e-300  # their error covers the rounding of these
    assert least - 1e-8 * (size + abs(a)) <= found <= least + left_to_the_rows


@each_operator
@seeded
@given(HARD_INTERVALS)
def test_the_image_holds_the_true_values(op, interval):
    if is_defined(op, *interval) and truth(op, interval[1]) < 1e290:
        values = [truth(op, z) for sign in (1, -1) for z in nearly_least(op, sign, 0, *interval)]
        (least,), (most,) = op.image(*np.array(interval, float)[:, None])
        for sign, end, true_end in (-1, least, min(values)), (1, most, max(values)):
            assert -4e-16 * abs(true_end) - 1e-300 <= sign * (end - true_end) <= 1e-9 * (1 + abs(true_end))


@each_operator
@seeded
@given(HARD_INTERVALS, st.floats(-8, 8))
@example((0.0, 0.0), 1)
@example((-3.0, 2.0), -4)
@example((-9.0, 8.0), 2)
def test_the_lines_enclose_the_true_function_however_they_are_turned(op, interval, direction):
    lower, upper = np.array(interval, np.float32)
    if is_defined(op, lower, upper) and truth(op, upper) < 1e30:
        (state, _), z = fitted(op, lower, upper), samples(lower, upper, 40)
        values = np.array([[float(truth(op, one))] for one in z[:, 0]])
        for _ in range(2):
            for sign, slope, shift in (1, state.low_slope, state.low_shift), (-1, state.high_slope, state.high_shift):
                rounding = ROUNDING * (1 + abs(values)) + 1e-6 * (abs(slope * z) + abs(shift))
                assert (sign * (slope * z + shift - values) <= rounding).all()
            turn(op, state, 1, direction)


@pytest.mark.parametrize("curve", CURVES, ids=lambda curve: curve.name)
def test_a_curve_bends_one_way_between_two_of_its_bends(curve):
    bends = curve.bends[0] + curve.period / 2 * np.arange(-4, 5) if curve.period else np.array(curve.bends)
    bends = np.append(bends, [0] * curve.has_pole)
    points = np.concatenate([np.arange(-11.95, 12, 0.1), bends - 1e-7, bends + 1e-7])
    points = np.array([z for z in points if abs(z) < 12 and is_defined(curve, z, z)])
    curvature = np.array([float(mp.diff(FUNCTIONS[curve.name], z, 2)) for z in points])
    piece = np.searchsorted(bends, points)
    assert not set(piece[curvature > 1e-30]) & set(piece[curvature < -1e-30])


@each_operator
@seeded
@given(INTERVALS)
def test_the_lines_in_torch_are_the_kernels(op, interval):
    import torch

    (state, _), z = fitted(op, *tamed(op, interval)), samples(*tamed(op, interval), 2)
    if table := line_table(op, kind := ops.kind_of(op.name), state.lower, state.upper):
        state.tangent[:] = np.linspace(float(state.lower[0]), float(state.upper[0]), 9).take(range(WIDTH), mode="wrap")
        _lines(kind, state, lanes(1), lanes(0), np.float32(0), lanes(0))
    lines = op.batched_lines({name: torch.tensor(array) for name, array in (state._asdict() | table).items()})
    for (slope, shift), height in zip(lines, heights(state, z), strict=True):
        np.testing.assert_allclose(slope.numpy() * z + shift.numpy(), height, atol=ROUNDING)


@each_operator
def test_a_step_along_the_gradient_raises_the_bound(op):
    random, gains = np.random.default_rng(0), []
    for _ in range(100):
        lower, upper = tamed(op, np.sort(random.uniform(-4, 4, 2)))
        z = random.uniform(lower, upper)
        sign = random.choice([-1, 1])
        state, gradient = fitted(op, lower, upper, sign, z)
        before = heights(state, z)[int(sign < 0)]
        turn(op, state, 0.02, np.sign(gradient))
        gains.append(sign * (heights(state, z)[int(sign < 0)] - before))
    assert np.min(gains) > -ROUNDING
    assert np.max(gains) > 1e-4 or op.is_identity


@each_operator
@seeded
@given(INTERVALS)
@example((-1.0, 3.0))
def test_a_split_point_lies_inside_and_the_gap_is_about_the_lines(op, interval):
    lower, upper = tamed(op, interval)
    at = pointwise(op, lower, upper).split[0]
    if not is_divisible(op, lower, upper):
        assert not lower < at < upper or upper - lower <= op.narrowest
    elif op.jumps_within is not None:
        assert lower < at <= upper
        assert truth(op, np.nextafter(at, -np.inf)) < truth(op, at)
    else:
        assert lower < at < upper
        below, above = heights(fitted(op, lower, upper)[0], z := samples(lower, upper))
        stray = np.maximum(above - op.exact(z), op.exact(z) - below).max(axis=0).min()
        assert (
            stray / 4 - ROUNDING
            <= in_float64(op, 0, 0, lower, upper)[2]
            <= max(upper - lower, 2 * (above - below).max())
        )


@each_operator
def test_the_least_term_sums_lanes_that_differ(op):
    random = np.random.default_rng(0)
    a, multiplier = random.normal(size=(2, WIDTH))
    lower, upper = np.array([tamed(op, ends) for ends in np.sort(random.normal(0, 4, (WIDTH, 2)))], float).T
    z = np.hstack([samples(*ends, 20_001) for ends in zip(lower, upper, strict=True)])
    sampled = (a * op.exact(z) - multiplier / 8 * z).min(axis=0).sum()
    assert sampled - 1e-5 <= in_float64(op, a, multiplier / 8, lower, upper)[0] <= sampled + 1e-12


@each_operator
@seeded
@given(INTERVALS, st.floats(0, 1))
def test_a_linearised_interval_holds_the_function_and_closely_if_it_cannot_be_split(op, interval, share):
    end, other = map(float, tamed(op, interval))
    narrow = sorted((end, end * share if op.is_rectifier else end + share * min(op.narrowest, 9)))
    for (lower, upper), most in [(narrow, 1e-3 if op.name == "hardswish" else 1e-6), ((end, other), np.inf)][
        : 2 - op.is_rectifier
    ]:
        (slope, shift, miss), z = op.linearised(np.array([lower]), np.array([upper])), samples(lower, upper)
        assert abs(op.exact(z) - slope * z - shift).max() - 1e-14 <= miss[0] < most


@each_operator
@seeded
@given(ENDS)
def test_values_and_derivatives(op, start):
    z = np.linspace(*tamed(op, (start, start + 1)), WIDTH, dtype=np.float32).astype(float)
    found, values = pointwise(op, z, 1e-7), [float(truth(op, one)) for one in z]
    smooth, slope = abs(z - z.round()) > 2e-2, np.array([float(mp.diff(FUNCTIONS[op.name], one)) for one in z])
    np.testing.assert_allclose(op.exact(z), values, rtol=1e-13, atol=1e-300)
    np.testing.assert_allclose(found.value, values, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(found.slope[smooth], slope[smooth], rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(found.blurred[smooth], slope[smooth], rtol=1e-5, atol=1e-4)
    assert in_float64(op, 0, 0, z, z + 1)[1] == pytest.approx(values[0], rel=1e-13)


@pytest.mark.parametrize(
    "name", ["relu", "sigmoid", "step", "floor", *(one.name for one in CURVES if one.is_soft_relu)]
)
def test_a_blurred_derivative_gives_the_attack_a_slope_where_the_function_is_flat(name):
    assert (abs(pointwise(ops.operator_named(name), 30 * SHARES - 15, 20).blurred) > 0.005).all()


@each_operator
def test_the_constants(op):
    z = np.linspace(-30, 30, 6001)
    exact = op.exact(z := z[[is_defined(op, one, one) for one in z]])
    assert (op.is_rectifier, op.is_never_negative) == ((exact == z.clip(0)).all(), (exact >= 0).all())
    assert (op.jumps_within is not None) == (exact % 1 == 0).all()
    assert op.is_linked == (ops.kind_of(op.name) >= ops.FIRST_LINKED_KIND)


@pytest.mark.parametrize("node", ["Relu", "Sigmoid", "Exp", "Sin", "Erf", "Gelu", "Softplus", "Mish", "HardSwish"])
def test_the_runtime_error_covers_onnxruntime(node):
    op, z = ops.operator_named(node.lower()), np.linspace(-30, 30, 60_001, dtype=np.float32)
    graph = f"g (float[N] z) => (float[N] h) {{ h = {node}(z) }}"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> {graph}')
    (ran,), exact = (
        onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"z": z}),
        op.exact(z.astype(float)),
    )
    assert (abs(ran - exact) <= 2 * op.runtime_error * np.finfo(np.float32).eps * np.maximum(abs(exact), 1)).all()


@each_operator
def test_padding_at_zero_stays_finite_even_on_a_pole(op):
    state, _ = fitted(op, 0, 0)
    found = [*heights(state, 0), pointwise(op, 0, 0).value, in_float64(op, 0, 0, 0, 0)[:2]]
    assert np.isfinite(np.concatenate(found)).all()


def test_an_unknown_kind_is_an_error():
    assert [ops.kind_of(op.name) for op in OPERATORS] == list(range(len(OPERATORS)))
    for look_up in ops.kind_of, ops.operator_named:
        with pytest.raises(InputError, match="no operator 'swoosh'; there are relu, "):
            look_up("swoosh")
