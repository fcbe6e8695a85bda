"""One trial: run a drawn network on every point of its box, and ask the verifier about the extreme that turns up."""

import itertools
import math
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from unittest.mock import patch

import numpy as np
from onnx import ModelProto, TensorProto, ValueInfoProto

import rsb
import rsb.api
from rounding.networks import FAILURES, LEVELS, draw, session
from rsb.formats.queries import fitting

# The threshold is moved out by the factor of the coarsest type, times the largest magnitude in the run or 1.
MARGINS = {"bfloat16": 2**-3, "float16": 2**-4, "float32": 2**-12, "float64": 2**-30}
WHOLE_MARGIN = 0.5  # if the question reads only labels, integers or truth values; or that of float64, if it is more
LEAST_PROVED = 0.95
FAR = 1e30  # the threshold if an output is not finite
MAX_SUBPROBLEMS = 16
STASHING = ("GroupNormalization", "LayerNormalization", "RMSNormalization")  # ONNX has these compute in float32


@dataclass(frozen=True)
class Question:
    """Can `row @ outputs` reach `threshold`? Some run does."""

    row: np.ndarray
    threshold: float
    margin: float | None  # None if an output that it reads is not finite in some run
    type: str


@dataclass(frozen=True)
class Trial:
    seed: int
    type: str
    steps: list[str]
    at_extreme: str  # a verdict, or `refused`
    moved: str | None  # None if refused or not finite
    note: str | None = None
    is_not_finite: bool = False

    @property
    def is_wrong(self):
        """A run reaches the extreme, and none reaches the moved threshold."""
        return self.at_extreme == "unsat" or self.moved == "sat"


def points(values):
    for point in itertools.product(*values):
        x, y = np.array(point, values[0].dtype).reshape(2, 1, 4)
        yield {"x": x, "y": y}


def flat(outputs):
    """As Python's own numbers, which keep all digits of an int64."""
    parts = (output[0].values() if isinstance(output, list) else output.ravel().tolist() for output in outputs)
    return list(itertools.chain(*parts))


def outputs_of(drawn):
    runtimes = [session(drawn.model)]
    for level in LEVELS[1:]:
        with suppress(*FAILURES):  # a few fusions make a graph that onnxruntime itself cannot load
            runtimes.append(session(drawn.model, level))
    return [flat(runtime.run(None, feeds)) for feeds in points(drawn.values) for runtime in runtimes]


def scale_of(drawn):
    """The coarsest floating-point type, or else the input's, and the largest finite magnitude in one run."""
    exposed, in_bfloat16 = ModelProto(), set()
    exposed.CopyFrom(drawn.model)
    for node in exposed.graph.node:
        to_bfloat16 = node.op_type == "Cast" and node.attribute[0].i == TensorProto.BFLOAT16
        if to_bfloat16 or (node.op_type != "Cast" and in_bfloat16.intersection(node.input)):
            in_bfloat16.update(node.output)  # onnxruntime cannot hand these to numpy
    hidden = in_bfloat16 | {output.name for output in exposed.graph.output}
    names = [name for node in exposed.graph.node for name in node.output if name not in hidden]
    exposed.graph.output.extend(ValueInfoProto(name=name) for name in names)
    feeds = next(points(drawn.values))
    tensors = [one for one in [*feeds.values(), *session(exposed).run(None, feeds)] if isinstance(one, np.ndarray)]
    types = [tensor.dtype.name for tensor in tensors] + ["bfloat16"] * bool(in_bfloat16)
    types += ["float32" for node in exposed.graph.node if node.op_type in STASHING]
    kinds = {"f", feeds["x"].dtype.kind}  # beside real inputs, integers are mostly shapes
    sizes = np.abs(np.concatenate([tensor.ravel() for tensor in tensors if tensor.dtype.kind in kinds] + [[1.0]]))
    return next((name for name in MARGINS if name in types), feeds["x"].dtype.name), sizes[np.isfinite(sizes)].max()


def question_for(drawn, random):
    runs, (coarsest, magnitude) = outputs_of(drawn), scale_of(drawn)
    size = len(runs[0])
    read = random.permutation(size)[: random.integers(1, 3)].tolist()
    signs = [sign := int(random.choice([-1, 1])), -sign][: len(read)]
    row = np.zeros(size)
    row[read] = signs
    if broken := [run for run in runs if not all(math.isfinite(run[at]) for at in read)]:
        # Turned so that an infinity is on the unsafe side.
        is_safe = sum(sign * broken[0][at] for sign, at in zip(signs, read, strict=True)) < 0
        return Question(-row if is_safe else row, FAR, None, coarsest)
    extreme = max(sum(sign * Fraction(run[at]) for sign, at in zip(signs, read, strict=True)) for run in runs)
    threshold = float(extreme) if float(extreme) <= extreme else math.nextafter(float(extreme), -math.inf)
    if all(isinstance(runs[0][at], int) for at in read):
        return Question(row, threshold, max(WHOLE_MARGIN, MARGINS["float64"] * magnitude), coarsest)
    return Question(row, threshold, MARGINS[coarsest] * magnitude, coarsest)


@contextmanager
def without_attacks():
    """An attack would find the extreme in so small a box, and so hide bounds that exclude it."""
    with ExitStack() as stack:
        for module in "root", "run", "problem", "late_attacks":
            stack.enter_context(patch(f"rsb.search.{module}.attack", lambda *arguments, **keywords: None))
        yield


@contextmanager
def importing_once():
    """Two questions on one model would spend half of their time on a second import."""
    read, networks = fitting.Candidate, []

    def remembered(*arguments, **keywords):
        if not networks:
            networks.append(read(*arguments, **keywords))
        return networks[0]

    with patch("rsb.formats.queries.reader.Candidate", remembered):
        yield


def run_trial(seed, arithmetic="rounded"):
    drawn = draw(seed)
    question = question_for(drawn, np.random.default_rng([seed, 1]))
    box = [[float(values[end]) for values in drawn.values] for end in (0, -1)]

    def ask(threshold):
        unsafe = [(-question.row, -threshold)]
        return rsb.verify_box(drawn.model, *box, unsafe, max_subproblems=MAX_SUBPROBLEMS, arithmetic=arithmetic)

    with importing_once():
        try:
            with without_attacks():
                at_extreme = ask(question.threshold)
        except rsb.InputError as refusal:
            return Trial(seed, question.type, drawn.steps, "refused", None, str(refusal))
        if question.margin is None:
            return Trial(
                seed, question.type, drawn.steps, at_extreme.verdict, None, at_extreme.reason, is_not_finite=True
            )
        moved = ask(question.threshold + question.margin)
    return Trial(seed, question.type, drawn.steps, at_extreme.verdict, moved.verdict, moved.reason)


def share_proved(trials):
    """Of the moved thresholds, among the networks that import and stay finite."""
    proved = [trial.moved == "unsat" for trial in trials if trial.moved]
    return sum(proved) / len(proved) if proved else 1.0
