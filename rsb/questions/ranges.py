"""The least and the greatest value of an output over a region."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from rsb.bounds import Effort, Relaxation
from rsb.formats import Arithmetic, Goal, Network, Region, Witness, cases_of
from rsb.formats.onnx import Shape
from rsb.search import Result, Strategy
from rsb.support import Deadline, InputError, OutOfTime

from ..from_torch import Model, as_source
from .arguments import numbers, order_of, size, whole
from .balls import Balls
from .bisection import Bracket, narrowed
from .verifier import Verifier, property_of


@dataclass(frozen=True)
class Range:
    """The output stays between `least.proved` and `greatest.proved`, and reaches both witnessed ends.

    Attributes:
        least: The bracket of its minimum.
        greatest: The bracket of its maximum.
    """

    least: Bracket
    greatest: Bracket

    def __str__(self) -> str:
        return f"least: {self.least}\ngreatest: {self.greatest}"


def output_range(
    network: Model,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    output: int = 0,
    *,
    centre: ArrayLike | None = None,
    radius: float | None = None,
    norm: float | str = "inf",
    tolerance: float = 1e-3,
    timeout: float | None = 60,
    max_work: float | None = None,
    strategy: str | Path | Strategy | None = None,
    threads: int | None = None,
    arithmetic: Arithmetic = "rounded",
    shape: Shape | None = None,
) -> Range:
    """Bracket the minimum and the maximum of an output over a box, a ball, or the part of a ball within a box.

    Inputs are as the network takes them. The other arguments are those of `certified_accuracy`.

    Args:
        lower: The box's lower end: one value, or one for each input.
        upper: Its upper end.
        output: The place of the output among the flat outputs.
        centre: The ball's centre.
        radius: Its radius in `norm`.
        tolerance: Stop once the ends of each bracket are so close.
        timeout: The limit in seconds for all searches together. The brackets are then wider, and still true.
    """
    verifier, tolerance = Verifier(strategy, timeout, max_work, threads, arithmetic), size("tolerance", tolerance)
    named = {"lower": lower, "upper": upper, "centre": centre}
    given = {name: numbers(name, values) for name, values in named.items() if values is not None}
    if (centre is None) != (radius is None) or (centre is None and len(given) < 2):
        raise InputError("a region needs lower and upper, or a centre and a radius")
    seen = max((values.shape for values in given.values()), key=math.prod)
    is_box = centre is None and given["lower"].size == given["upper"].size
    box = np.stack([given["lower"].ravel(), given["upper"].ravel()]) if is_box else None
    imported = verifier.read(as_source(network, shape, seen), shape, seen, box)
    row = np.eye(1, imported.output_size, whole("output", output, 0, imported.output_size - 1))
    anything = Goal(row[:0], np.zeros(0), np.zeros(0, bool))
    region, middle = _region(imported, given, radius, order_of(norm), anything)
    if not (cases := cases_of(imported, property_of(imported, region))):
        raise InputError(f"{imported.source}: the region holds no input of its type")
    start = cases[0].replay(middle)
    whole_time = Deadline(timeout)
    roots = _root_bounds(imported, region, output, whole_time)

    def end(side: int, deadline: Deadline) -> Bracket:
        """As the minimum of `side` times the output."""

        def search(limit: float, work: float) -> Result:
            goal = replace(region.goals[0], outputs=side * row, limits=np.array([limit]), strict=np.zeros(1, bool))
            return verifier.search(imported, replace(region, goals=(goal,)), deadline, work, verifier.threads)

        def valued(witness: Witness) -> tuple[float, Witness]:
            return side * witness.outputs.item(output), witness

        bracket = Bracket(-math.inf, math.inf)
        if start and math.isfinite(valued(start)[0]):
            bracket = Bracket(-math.inf, *valued(start))
        step = 1.001 * (bracket.witnessed - min(side * roots)) + tolerance / 2  # a proof needs a margin
        step = float(step) if 0 < step < math.inf else 1.0
        bracket = narrowed(bracket, search, valued, step, tolerance, deadline, max_work)
        return replace(bracket, proved=side * bracket.proved, witnessed=side * bracket.witnessed)

    return Range(end(1, Deadline(whole_time.remaining() / 2)), end(-1, whole_time))


def _region(
    network: Network, given: dict[str, np.ndarray], radius: float | None, order: float, goal: Goal
) -> tuple[Region, np.ndarray]:
    """With a point of it."""
    count = network.input_size
    for name, values in given.items():
        if values.size not in (1, count):
            raise InputError(f"{name} has {values.size} values, but there are {count} inputs")
    flat = {name: np.resize(values, count) for name, values in given.items()}
    lower, upper = flat.get("lower", np.full(count, -np.inf)), flat.get("upper", np.full(count, np.inf))
    if len(crossed := np.flatnonzero(lower > upper)):
        raise InputError(f"lower is above upper for input {crossed[0]}")
    if radius is None:
        return Region(lower, upper, (goal,)), lower / 2 + upper / 2
    if len(outside := np.flatnonzero((flat["centre"] < lower) | (flat["centre"] > upper))):
        raise InputError(f"the centre is not between lower and upper for input {outside[0]}")
    balls = Balls(flat["centre"], order, 1.0 * (lower < upper), lower, upper)
    return balls.region(size("radius", radius, may_be_zero=True), (goal,)), balls.centre


def _root_bounds(network: Network, region: Region, output: int, deadline: Deadline) -> np.ndarray:
    """Only a guess at where proofs begin."""
    with suppress(OverflowError, OutOfTime):
        headed = network.write_head(network) if network.write_head else network
        return Relaxation(headed, region, Effort(0), deadline=deadline).outputs[output].astype(float)
    return np.array([-np.inf, np.inf])
