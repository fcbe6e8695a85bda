"""Drawing instances on a family's network."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice
from numbers import Integral
from pathlib import Path
from typing import Any, get_args

import numpy as np
from onnx import ModelProto
from threadpoolctl import threadpool_limits

from rsb.formats import Case, Network, cases_of
from rsb.formats.onnx import read_network
from rsb.support import InputError

from ..catalogue import Pool
from ..drawn import FAMILIES, SIZES, TIERS, DrawnInstance, Family, Tier
from ..neighbourhood import Neighbourhood, output_strays, rival_wins
from .counterexamples import hidden_counterexample
from .networks import Member
from .radii import SMALL_TIER_WORK, TIER_WORK, tier_radius
from .references import Reference
from .tasks import Task

TIMEOUT = 4.0
_MOST_TRIES = 120  # inputs, for one instance
_MOST_INSTANCES = 1_000_000


def generate(
    family: Family,
    size: int | None = None,
    seed: int = 0,
    count: int = 12,
    tiers: Sequence[int | str] = (1, 2, 3),
    pool: Pool = "train",
) -> list[DrawnInstance]:
    """Fit a new network of a family, and draw hard instances on it. The same arguments give the same result.

    The instances speak of exact arithmetic, as those of the built-in suites do.

    Args:
        family: `dense`, `cnn`, `smooth`, `wide` or `control`.
        size: The width of the hidden layers, or the channels of a CNN's first layer. By default a middling one.
        seed: It sets the task, the depth, the way of training and the instances.
        count: How many instances. A smaller count gives the start of a larger one.
        tiers: They take turns. Each is 1, 2 or 3, or `sat` for a counterexample that the root's attacks miss.
        pool: `train`, `validation` or `test`. Two pools share no network and no input, whatever their seeds.

    Raises:
        InputError: For an argument that cannot be used, or a network too small for a tier.
    """
    return list(draw_instances(family, size, seed, count, tiers, pool))


def draw_instances(
    family: Family, size: int | None, seed: int, count: int, tiers: Sequence[int | str], pool: Pool
) -> Iterator[DrawnInstance]:
    """The arguments are checked at once, and the work is done as the instances are taken."""
    wanted = [_one_of("a tier", str(tier).lower(), TIERS) for tier in ([tiers] if np.isscalar(tiers) else tiers)]
    least, usual, most = SIZES[_one_of("the family", family, FAMILIES)]
    size = usual if size is None else size
    for name, value, low, high in (
        ("size", size, least, most),
        ("seed", seed, 0, 2**32),
        ("count", count, 1, _MOST_INSTANCES),
    ):
        if not (isinstance(value, Integral) and low <= value <= high):
            raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    if not wanted:
        raise InputError("tiers must name at least one tier")
    member = Member(family, int(size), int(seed), _one_of("the pool", pool, get_args(Pool)))
    return _drawn(member, islice(cycle(wanted), count))


def _drawn(member: Member, tiers: Iterable[Tier]) -> Iterator[DrawnInstance]:
    network = read_network(model := member.fitted(), arithmetic="exact")
    for number, tier in enumerate(tiers):
        yield draw(member, model, network, tier, number)


def draw(
    member: Member, source: Path | ModelProto, network: Network, tier: Tier, number: int, reference: Reference = "mixed"
) -> DrawnInstance:
    random, largest = member.random(3, number), member.design.task.largest_radius
    with threadpool_limits(1):  # the order of sums would vary with the number of threads
        for _ in range(_MOST_TRIES):
            around = _neighbourhood(member.design.task, random)

            def case_at(radius: float, around: Neighbourhood = around) -> Case:
                return cases_of(network, around.within(radius))[0]

            if tier == "sat":
                region = hidden_counterexample(case_at, largest, random, member.is_small)
            else:
                work = (SMALL_TIER_WORK if member.is_small else TIER_WORK)[tier]
                radius = tier_radius(case_at, largest, work, reference, random)
                region = None if radius is None else case_at(radius).region
            if region:
                return DrawnInstance(source, region, f"{member.name}/{tier}/{number}", TIMEOUT)
    advice = "the family dense or cnn" if tier == "sat" and member.family not in ("dense", "cnn") else "a larger size"
    raise InputError(f"{member.name}: none of {_MOST_TRIES} inputs gave an instance of tier {tier}; try {advice}")


def _neighbourhood(task: Task, random: np.random.Generator) -> Neighbourhood:
    inputs, targets = task.for_instances(random, 1)
    centre = inputs.ravel().astype(float)
    if task.tolerance is None:
        goals = rival_wins(int(targets[0]), task.outputs)
    else:
        goals = output_strays(targets[0], task.tolerance)
    return Neighbourhood(centre, goals, 1.0, task.threat.least, task.threat.most)


def _one_of(what: str, value: Any, known: Sequence[Any]) -> Any:
    if value not in known:
        raise InputError(f"{what} must be one of {', '.join(map(str, known))}, not {value!r}")
    return value
