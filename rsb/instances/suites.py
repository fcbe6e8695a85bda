"""Remake the named suites: `python -m rsb.instances.suites`."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from rsb.jobs import declare_workers, open_workers
from rsb.search import before_splits
from rsb.support import Parser, fraction, progress_bar, whole_number

from .builtin import pool_of, robustness_of, write_suite_file
from .catalogue import POOL_SIZES, BuiltinNetwork, Role, networks_with_role
from .points import radius_of
from .selection import Draw, draws, hard_instances


@dataclass(frozen=True)
class Recipe:
    size: int
    fraction: float  # radii come from this lower part of the interval between proven and broken
    timeout: float = 3.0


RECIPES: dict[Role, Recipe] = {
    "train": Recipe(250, 1.0),
    "validation": Recipe(90, 1.0),
    "fnn": Recipe(200, 1.0),
    "cnn": Recipe(200, 1.0),
    "sigmoid": Recipe(200, 1.0, timeout=0.5),  # in 3 s the heuristics solve over four fifths
    "train-cnn": Recipe(75, 1.0),
    "train-sigmoid": Recipe(80, 1.0),
    "validation-cnn": Recipe(30, 0.3),
    "validation-sigmoid": Recipe(30, 1.0),
}


def make_suite(
    suite: Role, recipe: Recipe, seed: int, path: Path, map_in_order: Callable[..., Iterator[float | None]] = map
) -> None:
    """Write a suite file. The networks take turns, and a smaller suite is the start of a larger one."""
    networks = networks_with_role(suite)
    rows: dict[int, tuple[str, int, float]] = {}
    with progress_bar(suite, recipe.size) as advance:
        for turn, network in enumerate(networks):
            places, images = range(turn, recipe.size, len(networks)), POOL_SIZES[pool_of(network)]
            tries = draws(images, recipe.fraction, np.random.default_rng([seed, zlib.crc32(network.name.encode())]))
            found = hard_instances(partial(map_in_order, partial(_radius_of, network)), tries, len(places), images)
            for place, (image, radius) in zip(places, found, strict=True):
                rows[place] = (network.name, image, radius)
                advance()
    settings = {"seed": seed, "fraction": recipe.fraction, "timeout": recipe.timeout}
    write_suite_file(path, settings, [rows[place] for place in range(recipe.size)])


def _radius_of(network: BuiltinNetwork, draw: Draw) -> float | None:
    return radius_of(network.path, "exact", before_splits, (robustness_of(network, draw.image), draw.position, 1.0))


def main(arguments: list[str] | None = None) -> None:
    parser = Parser(description="Make suites of hard instances on the built-in networks.")
    parser.add_argument("--suites", nargs="+", choices=RECIPES, default=list(RECIPES), help="default: all")
    parser.add_argument("--seed", type=whole_number(0), default=0)
    parser.add_argument("--size", type=whole_number(1), help="instances in each suite; default: the suite's own")
    parser.add_argument("--fraction", type=fraction, help="of the interval of radii; default: the suite's own")
    parser.add_argument("--out", type=Path, required=True, help="rsb/instances/data/suites holds the package's own")
    declare_workers(parser)
    flags = parser.parse_args(arguments)
    flags.out.mkdir(parents=True, exist_ok=True)
    with open_workers(flags.workers, flags.ray) as workers:
        for suite in flags.suites:
            recipe, path = RECIPES[suite], flags.out / f"{suite}.json"
            recipe = replace(recipe, size=flags.size or recipe.size, fraction=flags.fraction or recipe.fraction)
            make_suite(suite, recipe, flags.seed, path, workers.map)
            print(path, flush=True)


if __name__ == "__main__":
    main()
