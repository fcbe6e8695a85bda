"""The networks of the varied suites, and properties of them that the first attack and the cheapest root leave open."""

import math
import zlib
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from onnx import ModelProto
from threadpoolctl import threadpool_limits
from torch import nn

from rsb.formats import Case, Goal, Network, Property, Region, cases_of
from rsb.formats.onnx import read_network
from rsb.search import cheapest_root, roots_of
from rsb.support import replace_file

from ..catalogue import Pool
from ..drawn import DrawnInstance, write_drawn_suite
from ..export import to_onnx
from ..neighbourhood import Neighbourhood, output_strays, rival_wins
from .counterexamples import hidden_counterexample
from .drawing import TIMEOUT
from .formulas import borderline_formula, network_for, satisfiable
from .networks import fitted
from .radii import CaseAt, least_broken
from .tasks import Task
from .variety import design_of

Random = np.random.Generator
Question = Callable[[Network], tuple[str, Region | None]]

_INSTANCES, _MOST_TRIES = 6, 24  # on each network
_SAMPLES, _BATCH_SIZE = 2000, 32
_KINDS = {"robust": 0.55, "patch": 0.12, "targeted": 0.11, "never": 0.11, "limit": 0.11}
_HIDDEN_SHARE, _BORDER_SHARE = 0.08, 0.1  # of the tries
_WIDEST_RANGE, _BISECTIONS = 12, 4  # of the radii that are left open, as a factor


def write_member(folder: Path, family: str, pool: Pool, number: int) -> None:
    """`NAME.onnx`, and then its instances as `NAME.npz`. The pool is part of the seed."""
    name, instances = f"{family}-{pool}{number}", list[DrawnInstance]()
    random = np.random.default_rng([zlib.crc32(f"varied {family} {pool}".encode()), number])
    with threadpool_limits(1):  # the order of sums would vary with the number of threads
        while not instances:  # a network may have learned nothing
            model, question = _formula(name, random) if family == "formulas" else _trained(name, family, pool, random)
            network, path = read_network(model, arithmetic="exact"), folder / f"{name}.onnx"
            tries = (question(network) for _ in range(_MOST_TRIES))
            found = ((kind, region) for kind, region in tries if region)
            for place, (kind, region) in enumerate(islice(found, _INSTANCES)):
                instances.append(DrawnInstance(path, region, f"{name}/{kind}/{place}", TIMEOUT))
    replace_file(path, model.SerializeToString())
    write_drawn_suite(path.with_suffix(".npz"), instances)


def _formula(name: str, random: Random) -> tuple[ModelProto, Question]:
    variables = (clauses := borderline_formula(random)).shape[1]

    def question(network: Network) -> tuple[str, Region | None]:
        prop = Property(variables, 2, (satisfiable(variables, random),), np.zeros(variables, bool))
        return "satisfiable", _if_open(network, prop)

    return network_for(clauses, name), question


def _trained(name: str, family: str, pool: Pool, random: Random) -> tuple[ModelProto, Question]:
    task = (design := design_of(family, pool, random)).task
    model = fitted(design, random, _SAMPLES, _BATCH_SIZE).requires_grad_(False)
    if task.tolerance is None:
        scale = 10 ** random.uniform(-1.5, 1.5)
        for parameter in model[-1].parameters():
            parameter.mul_(scale)

    def question(network: Network) -> tuple[str, Region | None]:
        kind = str(random.choice(list(_KINDS), p=list(_KINDS.values())))
        around = _neighbourhood(kind, task, model, random)

        def case_at(radius: float) -> Case:
            return cases_of(network, around.within(radius))[0]

        if kind == "robust" and family in ("dense", "cnn") and random.random() < _HIDDEN_SHARE:
            return "hidden", hidden_counterexample(case_at, task.largest_radius, random, random.random() < 0.5)
        radius = _open_radius(case_at, task.largest_radius, random)
        return kind, None if radius is None else _if_open(network, around.within(radius))

    return to_onnx(model, f"{name}-{task.name}-{design.method}", task.shape, task.outputs), question


def _neighbourhood(kind: str, task: Task, model: nn.Module, random: Random) -> Neighbourhood:
    def outputs_at(points: np.ndarray) -> np.ndarray:
        return model(torch.tensor(points, dtype=torch.float32).view(-1, *task.shape)).numpy().astype(float)

    centre, (_, _, least, most, _) = task.for_instances(random, 1)[0].ravel().astype(float), task.threat
    outputs, unit, scale = outputs_at(centre)[0], np.eye(task.outputs), np.ones(len(centre))
    best, rival = np.argsort(-outputs)[[0, int(random.integers(1, task.outputs))]]
    if kind == "patch":  # the other inputs are fixed
        scale = np.roll(np.arange(len(centre)) < max(random.uniform(0.1, 0.6) * len(centre), 2), random.integers(999))
    if kind == "limit":  # which about holds on a box of a random size
        reach = task.threat.deviation * 10 ** random.uniform(-0.5, 0.5 + 0.8 * (len(centre) < 8))
        points = (centre + reach * random.uniform(-1, 1, (128, len(centre)))).clip(least, most)
        limit = outputs_at(points)[:, rival].max()
        goals: tuple[Goal, ...] = (Goal(-unit[[rival]], np.array([-limit]), np.zeros(1, bool)),)
    elif kind == "never" and task.tolerance is None:  # the rival is not on top, which is a conjunction
        rows = np.delete(unit - unit[rival], rival, 0)
        goals = (Goal(rows, np.zeros(len(rows)), np.zeros(len(rows), bool)),)
    else:
        goals = rival_wins(best, task.outputs) if task.tolerance is None else output_strays(outputs, task.tolerance)
        goals = (goals[random.integers(len(goals))],) if kind == "targeted" else goals
    return Neighbourhood(centre, goals, scale.astype(float), least, most)


def _open_radius(case_at: CaseAt, largest: float, random: Random) -> float | None:
    """Between those at which the cheapest root stops proving and the first attack succeeds. No strategy has a say."""
    if (broken := least_broken(case_at, largest)) is None:
        return None
    if random.random() < _BORDER_SHARE:  # where false properties lie that the first attack misses
        return broken * random.uniform(0.88, 1)
    proven, unproven = broken / _WIDEST_RANGE, broken
    for _ in range(_BISECTIONS):
        middle = math.sqrt(proven * unproven)
        is_open = cheapest_root(case := case_at(middle), case.region) is not None
        proven, unproven = (proven, middle) if is_open else (middle, unproven)
    lowest = math.sqrt(proven * unproven)
    return lowest * (broken / lowest) ** random.triangular(0, 0.7, 1)


def _if_open(network: Network, prop: Property) -> Region | None:
    return prop.regions[0] if isinstance(roots := roots_of(cases_of(network, prop)[0]), list) and roots else None
