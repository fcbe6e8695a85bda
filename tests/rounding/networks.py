"""Seeded small networks of all operators and types, each with a box of few points."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import onnxruntime
from onnx import ModelProto
from onnxruntime.capi import onnxruntime_pybind11_state as failures

from onnx_graphs import Graph
from random_graphs import ROW
from rounding.recipes import HEADS, LOGICAL, OVERFLOWING, REAL, WHOLE, cast, mixed, pick

LEVELS = [
    getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{name}")
    for name in ("DISABLE_ALL", "ENABLE_BASIC", "ENABLE_EXTENDED", "ENABLE_ALL")
]
FAILURES = failures.Fail, failures.InvalidArgument, failures.InvalidGraph, failures.NotImplemented
TYPE_SHARES = {"float32": 0.46, "float16": 0.2, "float64": 0.2, "int32": 0.06, "int64": 0.06, "bool": 0.02}
FLOATS = [np.dtype(name) for name in ("float32", "float16", "float64")]
OPSETS = 24, 24, 17, 13  # kernels and fusions differ between them
OPSET_OF_UPSAMPLE = 9
TIED, OVERFLOWS = 0.025, 0.025  # of the real networks; few, since many of them cannot be proved at any margin


@dataclass(frozen=True)
class Draw:
    model: ModelProto
    values: list[np.ndarray]  # for each element of the inputs `x` and `y`, all that the box holds, rising
    steps: list[str]


def session(model, level=LEVELS[0]):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level, options.graph_optimization_level = 1, 4, level
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=0)


def start(dtype, opset, seed=0):
    g = Graph((1, 4), opset, dtype, seed)
    g.input("y", (1, 4), dtype)
    g.dtype = dtype  # that of new constants, which follows the casts
    return g


def recipes_for(dtype):
    return {"f": REAL, "i": WHOLE, "b": LOGICAL}[dtype.kind]


@cache
def runs(name, dtype, opset, is_head=False):
    """Whether onnxruntime has the kernels for a step."""
    g = start(dtype, opset)
    outputs = HEADS[name](g, "x") if is_head else recipes_for(dtype)[name](g, "x", "y")
    try:
        session(g.model(outputs)).run(None, dict.fromkeys("xy", np.ones((1, 4), dtype)))
    except (*FAILURES, failures.RuntimeException):
        return False
    return True


def one_that_runs(g, names, is_head=False):
    return next(name for name in g.random.permutation(list(names)).tolist() if runs(name, g.dtype, g.opset, is_head))


def first_step(seed, random):
    """Consecutive seeds take each real recipe in turn, in a type and an opset that it runs in."""
    dtype, opset = np.dtype(random.choice(list(TYPE_SHARES), p=list(TYPE_SHARES.values()))), int(random.choice(OPSETS))
    names = list(recipes_for(dtype))
    name = names[seed % len(names)]
    fallback = FLOATS[0] if dtype.kind == "f" else np.dtype(np.int32)
    options = [(kind, version) for kind in (dtype, fallback) for version in (opset, OPSETS[0], OPSET_OF_UPSAMPLE)]
    return name, *next(option for option in options if runs(name, *option))


def draw(seed):
    random = np.random.default_rng([seed, 0])
    name, source, opset = first_step(seed, random)
    g, steps, a, b = start(source, opset, seed), [], "x", "y"
    if source.kind == "f" and opset != OPSET_OF_UPSAMPLE and (chance := random.random()) < TIED + OVERFLOWS:
        return tied(g) if chance < TIED else overflowing(start(source, OPSETS[0], seed))
    if source.kind == "f" and random.random() < 0.25:
        a, b = mixed(g, a), pick(g, a, b)
    # Many have one step, since the allowance for another could hide a lack in its own.
    for depth in range(pick(g, 1, 1, 2, 3)):
        if depth and random.random() < (0.15 if g.dtype.kind == "f" else 0.4):
            g.dtype = pick(g, *FLOATS)
            a, b = cast(g, a), cast(g, b)
        steps.append(name := one_that_runs(g, recipes_for(g.dtype)) if depth else name)
        a, b = g.Reshape(recipes_for(g.dtype)[name](g, a, b), ROW), pick(g, a, b)
    outputs = [a]
    if g.dtype.kind == "f" and random.random() < 0.2:
        head = one_that_runs(g, HEADS, is_head=True)
        outputs, steps = HEADS[head](g, a), [*steps, f"head {head}"]
    return Draw(g.model(outputs), box(random, centre(random, source)), steps)


def tied(g):
    """Scores that differ in exact arithmetic, and whose sums with 1 or exponentials hardly do in their type."""
    head = one_that_runs(g, ["Softmax", "LogSoftmax", "ArgMax", "label and probabilities"], is_head=True)
    outputs = HEADS[head](g, g.Add("x", 1.0) if head == "ArgMax" else "x")
    centres = g.random.standard_normal(8) * np.finfo(g.dtype).eps / 4
    return Draw(g.model(outputs), box(g.random, centres.astype(g.dtype)), [f"tied {head}"])


def overflowing(g):
    name = pick(g, *OVERFLOWING)
    recipe, size = OVERFLOWING[name]
    output = recipe(g, "x", "y")
    centres = g.random.choice([-1, 1], 8) * g.random.uniform(1.05, 1.9, 8) * size(float(np.finfo(g.dtype).max))
    return Draw(g.model(output), box(g.random, centres.astype(g.dtype)), [f"overflowing {name}"])


def box(random, centres):
    free = [random.integers(4), *random.integers(8, size=random.integers(3))]
    return [neighbours(value) if index in free else np.array([value]) for index, value in enumerate(centres)]


def centre(random, dtype):
    chance = random.random()
    if dtype.kind == "b":
        return random.random(8) < 0.5
    if dtype.kind == "i":  # sums or squares of the large ones wrap, and bounds in float64 still hold them exactly
        largest = random.choice([2**17, 2**31 - 3] if dtype == np.int32 else [2**33, 2**52]) if chance < 0.25 else 9
        return random.integers(-largest, largest, 8).astype(dtype)
    limits, values = np.finfo(dtype), random.standard_normal(8)
    if chance < 0.02:  # where sums, squares or exponentials overflow or underflow
        most, least = float(limits.max), float(limits.smallest_normal)
        values = np.clip(values, -3, 3) * random.choice([most / 4, most**0.5, np.log(most), least**0.5, least])
    elif chance < 0.13:
        values *= random.choice([1e-3, 0.03, 8])
    elif chance < 0.15:  # on the jumps and kinks
        values = np.round(2 * values) / 2
    return values.astype(dtype)


def neighbours(value):
    if value.dtype.kind == "b":
        return np.array([False, True])
    if value.dtype.kind == "i":
        return value + np.array([-1, 0, 1], value.dtype)
    return np.array([np.nextafter(value, -np.inf), value, np.nextafter(value, np.inf)], value.dtype)
