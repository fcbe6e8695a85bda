"""Every registered operator against `rsb/operators/contract.py`. Compiled members are called as the kernels do."""

from types import SimpleNamespace

import numba
import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rsb.operators as ops
from rsb.bounds.kernel import Dual
from rsb.compiled import WIDTH, load, store, total
from rsb.operators.registry import OPERATORS
from rsb.support import InputError

each_operator = pytest.mark.parametrize("op", OPERATORS, ids=lambda op: op.name)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=25)
compiled = numba.njit(error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
ENDS = st.floats(-20, 20, width=32, allow_subnormal=False)
INTERVALS = st.tuples(ENDS, ENDS).map(sorted) | st.tuples(ENDS, st.floats(0, 0.1)).map(np.cumsum).map(np.float32)
SHARES = np.linspace(0, 1, WIDTH, dtype=np.float32)
ROUNDING = 2e-5  # of float32 lines on these intervals


@compiled
def _lines(kind, state, coefficient, z, step, gradient):
    """With no step, fit the lines and give the gradient; with one, turn them along `gradient`."""
    if step:
        ops.turn_lines(kind, state, 0, step, load(gradient, 0))
    else:
        ops.fit_lines(kind, state, 0)
        ops.place_lines(kind, state, 0)
        store(gradient, 0, ops.line_gradient(kind, state, 0, load(coefficient, 0), load(z, 0)))


@compiled
def _pointwise(kind, first, second, out):
    z = load(first, 0)
    store(out, 0, ops.value_at(kind, z))
    store(out, WIDTH, ops.derivative_at(kind, z, load(out, 0)))
    store(out, 2 * WIDTH, ops.blurred_derivative_at(kind, z, load(second, 0)))
    store(out, 3 * WIDTH, ops.split_point_of(kind, z, load(second, 0)))


@compiled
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
    """A column of float64 points of the interval. Zero, where kinks lie, is among them if it can be."""
    lower, upper = float(lower), float(upper)
    return np.append(np.linspace(lower, upper, count), np.clip(0, lower, upper))[:, None]


def is_divisible(op, lower, upper):
    return upper - lower > op.narrowest and (lower < 0 < upper or not op.is_rectifier)


@each_operator
@seeded
@given(INTERVALS, st.floats(-8, 8))
@example((0.0, 0.0), 1)
@example((-3.0, 2.0), -4)
def test_the_lines_enclose_the_function_however_they_are_turned(op, interval, direction):
    (state, _), z = fitted(op, *interval), samples(*interval)
    for _ in range(2):
        below, above = heights(state, z)
        assert (below - ROUNDING <= op.exact(z)).all()
        assert (op.exact(z) <= above + ROUNDING).all()
        turn(op, state, 1, direction)


@each_operator
@seeded
@given(INTERVALS)
def test_the_lines_in_torch_are_the_kernels(op, interval):
    import torch

    (state, _), z = fitted(op, *interval), samples(*interval, 2)
    lines = op.batched_lines({name: torch.tensor(array) for name, array in state._asdict().items()})
    for (slope, shift), height in zip(lines, heights(state, z), strict=True):
        np.testing.assert_allclose(slope.numpy() * z + shift.numpy(), height, atol=ROUNDING)


@each_operator
def test_a_step_along_the_gradient_raises_the_bound(op):
    random, gains = np.random.default_rng(0), []
    for _ in range(100):
        lower, z, upper = np.sort(random.uniform(-4, 4, 3))
        sign = random.choice([-1, 1])
        state, gradient = fitted(op, lower, upper, sign, z)
        before = heights(state, z)[int(sign < 0)]
        turn(op, state, 0.02, np.sign(gradient))
        gains.append(sign * (heights(state, z)[int(sign < 0)] - before))
    assert np.min(gains) > -ROUNDING
    assert np.max(gains) > 1e-3


@each_operator
@seeded
@given(INTERVALS)
@example((-1.0, 3.0))
def test_a_split_point_lies_inside_and_the_gap_is_about_the_lines(op, interval):
    lower, upper = interval
    if is_divisible(op, lower, upper):
        assert lower < pointwise(op, lower, upper).split[0] < upper
        below, above = heights(fitted(op, lower, upper)[0], z := samples(lower, upper))
        stray = np.maximum(above - op.exact(z), op.exact(z) - below).max(axis=0).min()
        assert stray / 4 - ROUNDING <= in_float64(op, 0, 0, lower, upper)[2] <= upper - lower


@each_operator
@seeded
@given(INTERVALS, st.floats(-10, 10), st.floats(-0.5, 1.5))
@example((-6.0, 5.0), 2, 0.1)
@example((-6.0, 5.0), -2, 0.1)
def test_the_least_term_is_the_minimum(op, interval, a, slope):
    z = samples(*interval, 20_001)
    sampled = (a * op.exact(z) - a * slope * z).min()
    assert sampled - 1e-5 <= in_float64(op, a, a * slope, *interval)[0] / WIDTH <= sampled + 1e-12


@each_operator
def test_the_least_term_sums_lanes_that_differ(op):
    random = np.random.default_rng(0)
    a, multiplier, (lower, upper) = *random.normal(size=(2, WIDTH)), np.sort(random.normal(0, 4, (2, WIDTH)), axis=0)
    z = np.vstack([np.linspace(lower, upper, 20_001), np.clip(0, lower, upper)])
    sampled = (a * op.exact(z) - multiplier / 8 * z).min(axis=0).sum()
    assert sampled - 1e-5 <= in_float64(op, a, multiplier / 8, lower, upper)[0] <= sampled + 1e-12


@each_operator
@seeded
@given(INTERVALS)
def test_the_image_is_the_range_of_values(op, interval):
    values = op.exact(samples(*interval))
    least, most = op.image(*np.array(interval, float)[:, None])
    assert (least[0], most[0]) == pytest.approx((values.min(), values.max()), abs=1e-4)
    assert least[0] - 1e-15 <= values.min() <= values.max() <= most[0] + 1e-15


@each_operator
@seeded
@given(ENDS, st.floats(0, 1))
def test_an_interval_that_cannot_be_split_is_linear_to_within_its_miss(op, end, share):
    lower, upper = sorted((end, end * share if op.is_rectifier else end + share * op.narrowest))
    slope, shift, miss = op.linearised(np.array([lower]), np.array([upper]))
    z = samples(lower, upper)
    assert abs(op.exact(z) - slope * z - shift).max() - 1e-14 <= miss[0] < 1e-6


@each_operator
@seeded
@given(ENDS)
def test_values_and_derivatives(op, middle):
    z = lanes(middle + SHARES).astype(float)
    found, smooth = pointwise(op, z, 1e-7), abs(z) > 1e-3
    slope = (op.exact(z + 1e-6) - op.exact(z - 1e-6)) / 2e-6
    np.testing.assert_allclose(found.value, op.exact(z), atol=1e-6)
    np.testing.assert_allclose(found.slope[smooth], slope[smooth], atol=1e-5)
    np.testing.assert_allclose(found.blurred[smooth], slope[smooth], atol=1e-5)
    assert in_float64(op, 0, 0, z, z + 1)[1] == pytest.approx(op.exact(z)[0], rel=1e-14)


@each_operator
def test_a_blurred_derivative_gives_the_attack_a_slope_where_the_function_is_flat(op):
    assert (abs(pointwise(op, 40 * SHARES - 20, 20).blurred) > 0.01).all()


@each_operator
def test_the_constants(op):
    z = np.linspace(-30, 30, 60_001, dtype=np.float32)
    exact = op.exact(z.astype(float))
    assert (op.is_rectifier, op.is_never_negative) == ((exact == z.clip(0)).all(), (exact >= 0).all())
    assert op.stake / 4 < np.ptp(exact[abs(z) <= 3]) / 3 < op.stake * 4
    graph = f"g (float[N] z) => (float[N] h) {{ h = {op.name.title()}(z) }}"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 13]> {graph}')
    (ran,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"z": z})
    assert abs(ran - exact).max() <= 2 * op.runtime_error * np.finfo(np.float32).eps


def test_an_unknown_kind_is_an_error():
    assert [ops.kind_of(op.name) for op in OPERATORS] == list(range(len(OPERATORS)))
    for look_up in ops.kind_of, ops.operator_named:
        with pytest.raises(InputError, match="no operator 'swoosh'; there are relu, "):
            look_up("swoosh")
