"""How far the library functions of onnxruntime's CPU provider lie from the true ones.

Each line gives a bound |error| <= u (A + R |f(x)| + X |x|) + t, and stars the term that was made as small as it can be.
u is the type's unit roundoff, and t its smallest normal number, or in float16 its smallest positive one.
"""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import mpmath
import numba
import numpy as np
import onnxruntime
from onnx import ValueInfoProto, helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as failures
from scipy import special

Array = np.ndarray
Kernel = Callable[[Array], Array]
LEVELS = onnxruntime.GraphOptimizationLevel
CHUNK, ROW = 2**17, 2**8  # numbers in one run, and under one chord
CHORD_ERROR = 0.01  # in units of u: what a sweep of every float32 may miss
SHORT, SHORT_RUNS = 3, 3000  # tensors too short for a vector register take other code
SELU = float(np.float32(1.6732632423543772)), float(np.float32(1.0507009873554805))


class Graph:
    """Nodes over a vector `x`. The last one gives the result."""

    def __init__(self, dtype: np.dtype) -> None:
        self.dtype = dtype
        self.nodes: list[Any] = []
        self.weights: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, output: int = 0, **attributes: Any) -> str:
        names = [f"t{len(self.nodes)}_{index}" for index in range(output + 1)]
        self.nodes.append(helper.make_node(operator, [self._named(value) for value in inputs], names, **attributes))
        return names[-1]

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = value if isinstance(value, np.ndarray) else np.array(value, self.dtype)
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def shaped(self, *shape: int) -> str:
        return self("Reshape", "x", np.array(shape))

    def kernel(self, level: Any) -> Kernel:
        source = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(self.dtype), ["n"])
        result = ValueInfoProto(name=self.nodes[-1].output[-1])
        graph = helper.make_graph(self.nodes, "function", [source], [result], self.weights)
        opsets = [helper.make_opsetid("", 24), helper.make_opsetid("ai.onnx.ml", 1)]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level, options.graph_optimization_level = 1, 4, level
        model = helper.make_model(graph, ir_version=10, opset_imports=opsets).SerializeToString()
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return lambda x: session.run(None, {"x": x})[0].ravel()


@dataclass(frozen=True)
class Function:
    name: str
    true: Kernel
    relative: float | None = None  # R, for which the least A is sought; None seeks the least R for A = 0
    by_argument: float = 0.0  # X
    image: tuple[float, float] = (-math.inf, math.inf)
    domain: tuple[float, float] = (-math.inf, math.inf)
    build: Callable[[Graph], Any] | None = None  # by default, the operator of that name

    def kernel(self, dtype: np.dtype, level: Any) -> Kernel:
        graph = Graph(dtype)
        if self.build:
            self.build(graph)
        else:
            graph(self.name, "x")
        return graph.kernel(level)


def erf(x: Array) -> Array:
    if x.dtype != np.longdouble:
        return special.erf(x)
    with mpmath.workdps(25):
        ratios = (value.as_integer_ratio() for value in np.clip(x, -10, 10))
        return np.array([str(mpmath.erf(mpmath.mpf(above) / below)) for above, below in ratios], np.longdouble)


def softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def elu(x: Array, alpha: float = 1.0) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


def gelu(x: Array) -> Array:
    return x / 2 * (1 + erf(x / np.sqrt(x.dtype.type(2))))


def gelu_by_tanh(x: Array) -> Array:
    pi, cubic = np.arccos(x.dtype.type(-1)), x.dtype.type("0.044715")
    return x * special.expit(2 * np.sqrt(2 / pi) * (x + cubic * x * x * x))


def silu(x: Array) -> Array:
    return x * special.expit(x)


def node(operator: str, *constants: float, **attributes: Any) -> Callable[[Graph], str]:
    return lambda g: g(operator, "x", *constants, **attributes)


def power(exponent: float) -> Function:
    domain = ANY if exponent == int(exponent) else POSITIVE
    return Function(f"Pow {exponent}", lambda x: x**exponent, domain=domain, build=node("Pow", exponent))


def against_zero(operator: str, column: int, g: Graph) -> None:
    """One column of the operator's result on the rows (x, 0)."""
    rows = g("Pad", g.shaped(-1, 1), np.array([0, 0, 0, 1]))
    result = g(operator, rows, np.array([1])) if operator.startswith("Reduce") else g(operator, rows)
    g("Gather", result, np.array(column), axis=1)


def classifier(transform: str, g: Graph) -> None:
    weights = {"coefficients": [1.0, 0.0], "intercepts": [0.0, 0.0], "classlabels_ints": [0, 1]}
    scores = g("LinearClassifier", g.shaped(-1, 1), output=1, domain="ai.onnx.ml", post_transform=transform, **weights)
    g("Gather", scores, np.array(0), axis=1)


def recurrent(place: str, activation: str, parameters: dict[str, list[float]], g: Graph) -> None:
    """One step of one unit, whose other gates are exactly 0 or 1, so that the result is that activation of x."""
    operator, _, slot = place.partition(" ")
    x = g.shaped(1, -1, 1)
    ones = g("Expand", 1.0, g("Shape", x))
    weights, bias, states, output = {
        "RNN": ([1], [0], [], 1),
        "GRU f": ([1, 0, 0], [0, 0, 0], [ones], 1),
        "GRU g": ([0, 0, 1], [0, 0, 0], [], 1),
        "LSTM f": ([0, 0, 1, 0], [0, 0, 0, 0], ["", ones], 2),
        "LSTM g": ([0, 0, 0, 1], [1, 0, 0, 0], [], 2),
        "LSTM h": ([0, 0, 0, 0], [0, 1, 1, 0], ["", x], 1),
    }[place]
    slots = {"RNN": [""], "GRU": ["f", "g"], "LSTM": ["f", "g", "h"]}[operator]
    activations = [activation if name == slot else "Relu" for name in slots]
    zeros = [0] * len(weights)
    inputs = x, [[[weight] for weight in weights]], [[[0]] * len(weights)], [bias + zeros], "", *states
    g(operator, *inputs, output=output, hidden_size=1, activations=activations, **parameters)


ANY, POSITIVE, UNIT, SIGNED_UNIT = (-math.inf, math.inf), (0, math.inf), (0, 1), (-1, 1)
ELEMENTWISE = [
    Function("Sigmoid", special.expit, 0, image=UNIT),
    Function("Tanh", np.tanh, image=SIGNED_UNIT),
    Function("Erf", erf, image=SIGNED_UNIT),
    Function("Exp", np.exp, image=POSITIVE),
    Function("Gelu", gelu, 2, 2),
    Function("Gelu tanh", gelu_by_tanh, 2, 2, build=node("Gelu", approximate="tanh")),
    Function("Softplus", softplus, 2, image=POSITIVE),
    Function("x Sigmoid(x)", silu, 2, 2, build=lambda g: g("Mul", "x", g("Sigmoid", "x"))),
    Function("Swish", silu, 2, 2),
    Function("Log", np.log, domain=POSITIVE),
    Function("Sqrt", np.sqrt, image=POSITIVE, domain=POSITIVE),
    Function("Reciprocal", np.reciprocal),
    Function("Elu", elu, 2, image=(-1, math.inf)),
    Function("Selu", lambda x: SELU[1] * elu(x, SELU[0]), 2),
    Function("Celu", elu, 2, image=(-1, math.inf)),
    Function("Softsign", lambda x: x / (1 + np.abs(x)), image=SIGNED_UNIT),
    Function("HardSwish", lambda x: x * np.clip(x / 6 + 0.5, 0, 1), 2, 2),
    Function("Mish", lambda x: x * np.tanh(softplus(x)), 2, 2),
    Function("Atan", np.arctan, image=(-math.pi / 2, math.pi / 2)),
    Function("Sinh", np.sinh),
    Function("Cosh", np.cosh, image=(1, math.inf)),
    Function("Sin", np.sin, 0, image=SIGNED_UNIT),
    Function("Cos", np.cos, 0, image=SIGNED_UNIT),
    Function("Tan", np.tan),
    *map(power, [2, 3, 4, -1, 0.5, -0.5, 1.5, 0.3125, 17]),
]
ACTIVATIONS: list[tuple[Function, dict[str, list[float]]]] = [
    (Function("Sigmoid", special.expit, 0, image=UNIT), {}),
    (Function("Tanh", np.tanh, 0, image=SIGNED_UNIT), {}),
    (Function("Softplus", softplus, 2, image=POSITIVE), {}),
    (Function("Elu", elu, 2, image=(-1, math.inf)), {"activation_alpha": [1.0]}),
    (
        Function("ScaledTanh", lambda x: 2 * np.tanh(x / 2), 0, image=(-2, 2)),
        {"activation_alpha": [2.0], "activation_beta": [0.5]},
    ),
]
INNER = [
    Function("Softmax", special.expit, image=UNIT, build=partial(against_zero, "Softmax", 0)),
    Function(
        "LogSoftmax", lambda x: -softplus(x), 2, image=(-math.inf, 0), build=partial(against_zero, "LogSoftmax", 1)
    ),
    Function("ReduceLogSumExp", softplus, 2, image=POSITIVE, build=partial(against_zero, "ReduceLogSumExp", 0)),
    Function("LinearClassifier LOGISTIC", special.expit, 0, image=UNIT, build=partial(classifier, "LOGISTIC")),
    Function("LinearClassifier SOFTMAX", special.expit, image=UNIT, build=partial(classifier, "SOFTMAX")),
    *(
        replace(function, name=f"{place} {function.name}", build=partial(recurrent, place, function.name, parameters))
        for place in ["RNN", "GRU f", "GRU g", "LSTM f", "LSTM g", "LSTM h"]
        for function, parameters in ACTIVATIONS
    ),
]


class Errors:
    """The worst that one function has done so far."""

    def __init__(self, function: Function, dtype: np.dtype) -> None:
        self.function, limits = function, np.finfo(dtype)
        self.unit, self.largest = float(limits.eps) / 2, float(limits.max)
        self.floor = float(limits.smallest_subnormal if dtype == np.float16 else limits.smallest_normal)
        self.wide = np.longdouble if dtype == np.float64 else np.float64
        self.worst, self.at, self.count = 0.0, math.nan, 0
        self.least, self.most = math.inf, -math.inf
        self.broken: dict[bool, tuple[float, float]] = {}  # by sign: the first argument whose result is not finite

    def note_image(self, y: Array) -> None:
        self.count += y.size
        self.least = min(self.least, float(np.fmin.reduce(y, initial=math.inf)))
        self.most = max(self.most, float(np.fmax.reduce(y, initial=-math.inf)))

    def compare(self, x: Array, y: Array) -> None:
        x, y = x.astype(self.wide), y.astype(self.wide)
        true = self.function.true(x)
        broken = ~np.isfinite(y) & (np.abs(true) <= self.largest)
        for positive in {*(x[broken] > 0).tolist()}:
            first = np.where(broken & ((x > 0) == positive), np.abs(x), np.inf).argmin()
            if abs(x[first]) < abs(self.broken.get(positive, (math.inf,))[0]):
                self.broken[positive] = float(x[first]), float(y[first])
        true = np.clip(true, -self.largest, self.largest)  # so that a result that fails to overflow counts
        error = np.abs(np.clip(y, -self.largest, self.largest) - true)
        excess = np.maximum(error - self.floor, 0) / self.unit - self.function.by_argument * np.abs(x)
        relative = self.function.relative
        excess = excess / np.abs(true) if relative is None else excess - relative * np.abs(true)
        excess[broken | np.isnan(excess)] = 0
        if excess.size and excess.max() > self.worst:
            self.worst, self.at = float(excess.max()), float(x[excess.argmax()])

    def __str__(self) -> str:
        function, least = self.function, f"{self.worst:.4g}*"
        a, r = ("0", least) if function.relative is None else (least, f"{function.relative:g}")
        notes = [f"down to {self.least:.9g}"] * (self.least < function.image[0])
        notes += [f"up to {self.most:.9g}"] * (self.most > function.image[1])
        notes += [f"{y} at {x:.9g}" for x, y in self.broken.values()]
        bound = f"A={a:<11} R={r:<11} X={function.by_argument:g}"
        return f"{function.name:<26} {bound}  at {self.at:<15.9g} n={self.count:<10} {'; '.join(notes)}".rstrip()


def arguments(dtype: np.dtype, stride: int) -> Iterator[Array]:
    if dtype == np.float16:
        yield np.arange(2**16, dtype=np.uint16).view(dtype)
    elif dtype == np.float32:
        for first in range(0, 2**32, stride * CHUNK):
            yield np.arange(first, min(first + stride * CHUNK, 2**32), stride).astype(np.uint32).view(dtype)
    else:
        random = np.random.default_rng(0)
        yield random.integers(2**64, size=4000, dtype=np.uint64).view(dtype)
        yield np.concatenate([random.uniform(-scale, scale, 4000) for scale in [1e-4, 1, 4, 40, 750]])


def sample(function: Function, dtype: np.dtype, stride: int) -> Errors:
    """With and without optimisations, on long tensors and on short ones."""
    errors, random = Errors(function, dtype), np.random.default_rng(1)
    kernels = [function.kernel(dtype, level) for level in (LEVELS.ORT_DISABLE_ALL, LEVELS.ORT_ENABLE_ALL)]

    def inside(x: Array) -> Array:
        return x[np.isfinite(x) & (x >= function.domain[0]) & (x <= function.domain[1])]

    def measure(x: Array, plain: Array, optimised: Array) -> None:
        differ = (plain != optimised) & ~(np.isnan(plain) & np.isnan(optimised))
        for at, y in ((x, plain), (x[differ], optimised[differ])):
            errors.note_image(y)
            errors.compare(at, y)

    for x in map(inside, arguments(dtype, stride)):
        if x.size:
            measure(x, *(kernel(x) for kernel in kernels))
    size = SHORT * SHORT_RUNS
    x = inside((random.choice([-1, 1], size) * 2 ** random.uniform(-8, 8, size)).astype(dtype))
    parts = np.array_split(x, len(x) // SHORT + 1)
    measure(x, *(np.concatenate([kernel(part) for part in parts]) for kernel in kernels))
    return errors


@numba.njit
def _doubtful(x: Array, y: Array, true: Array, a: float, r: float, by_argument: float, largest: float) -> Array:
    """The rows that may break the bound, judged by the chord through the true values at their ends."""
    doubtful = np.empty(len(x), np.bool_)
    for row in range(len(x)):
        first, middle, last = true[row, 0], true[row, 1], true[row, 2]
        slope = (last - first) / (ROW - 1)
        rest = a + by_argument * min(abs(x[row, 0]), abs(x[row, -1]))
        bend = abs(first + slope * (ROW // 2) - middle)
        over = 0
        for place in range(ROW):
            chord = first + slope * place
            over += not abs(min(max(y[row, place], -largest), largest) - chord) <= rest + r * abs(chord)
        straight = bend <= CHORD_ERROR * (rest + 2.0**-24 * abs(middle))
        overflows = abs(first) == abs(last) == largest
        doubtful[row] = over > 0 or not straight or (not overflows and max(abs(first), abs(last)) > 0.999 * largest)
    return doubtful


def sweep(function: Function) -> Errors:
    """Every float32, as the optimiser leaves the graph. The true function is straight over most runs of them."""
    dtype = np.dtype(np.float32)
    errors, kernel = sample(function, dtype, 4099), function.kernel(dtype, LEVELS.ORT_ENABLE_ALL)
    errors.count, steps, infinity = 0, np.arange(CHUNK, dtype=np.uint32), 0x7F800000
    for sign in [0, 2**31] if function.domain[0] < 0 else [0]:
        for first in range(sign, sign + infinity, CHUNK):
            x = (steps + np.uint32(first)).view(dtype)
            y = kernel(x)
            errors.note_image(y)
            x, y = x.reshape(-1, ROW), y.reshape(-1, ROW)
            true = np.clip(function.true(x[:, [0, ROW // 2, -1]].astype(float)), -errors.largest, errors.largest)
            a, r = (0, errors.worst) if function.relative is None else (errors.worst, function.relative)
            u = errors.unit
            rows = _doubtful(x, y, true, u * a + errors.floor, u * r, u * function.by_argument, errors.largest)
            if rows.any():
                errors.compare(x[rows].ravel(), y[rows].ravel())
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stride", type=int, default=251, help="take every Nth float32; 1 takes them all")
    parser.add_argument("--inner-stride", type=int, default=4099, help="the same, for functions inside an operator")
    parser.add_argument("--types", nargs="+", default=["float32", "float64", "float16"])
    parser.add_argument("--only", nargs="+", choices=[function.name for function in ELEMENTWISE + INNER])
    options = parser.parse_args()
    np.seterr(all="ignore")
    for dtype in map(np.dtype, options.types):
        print(f"{dtype}, onnxruntime {onnxruntime.__version__}", flush=True)
        for function in ELEMENTWISE + INNER:
            if options.only and function.name not in options.only:
                continue
            stride, start = options.inner_stride if function in INNER else options.stride, time.process_time()
            try:
                errors = sweep(function) if stride == 1 and dtype == np.float32 else sample(function, dtype, stride)
            except (failures.NotImplemented, failures.InvalidGraph, failures.Fail, failures.RuntimeException):
                print(f"{function.name:<26} does not run", flush=True)
            else:
                print(f"{errors}  ({time.process_time() - start:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
