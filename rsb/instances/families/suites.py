"""Remake the hard and the small suites: `python -m rsb.instances.families.suites`."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rsb.jobs import declare_workers, open_workers
from rsb.support import Parser, exit_status, progress_bar, replace_file, whole_number

from ..cache import cached_network
from ..catalogue import Pool
from ..drawn import FAMILIES, TIERS, DrawnInstance, Family, Tier, write_drawn_suite
from .drawing import draw
from .networks import Member
from .references import REFERENCES, Reference

ROUND = 16  # instances: each family in each tier, and one counterexample


@dataclass(frozen=True)
class Recipe:
    pool: Pool
    rounds: int
    sizes: dict[Family, tuple[int, ...]]  # the place of a size is its network's seed
    is_small: bool = False


RECIPES = {
    "hard-train": Recipe(
        "train",
        8,
        {
            "dense": (80, 56, 100, 48),
            "cnn": (12, 20, 14, 18),
            "smooth": (40, 28, 48, 32),
            "wide": (192, 128, 144, 256),
            "control": (88, 56, 48, 112),
        },
    ),
    "hard-validation": Recipe(
        "validation",
        4,
        {"dense": (96, 64), "cnn": (14, 20), "smooth": (44, 32), "wide": (224, 160), "control": (80, 64)},
    ),
    "hard": Recipe(
        "test",
        13,
        {
            "dense": (128, 72, 88, 56, 64),
            "cnn": (16, 22, 12, 20, 14),
            "smooth": (56, 36, 40, 48, 32),
            "wide": (256, 144, 160, 320, 200),
            "control": (96, 60, 56, 128, 72),
        },
    ),
    "small-train": Recipe(
        "train",
        16,
        {
            "dense": (36, 20, 26, 22, 44, 32),
            "cnn": (3, 3, 3, 3, 3, 3),
            "smooth": (16, 9, 14, 14, 12, 10),
            "wide": (72, 48, 56, 56, 80, 48),
            "control": (48, 26, 22, 40, 28, 22),
        },
        is_small=True,
    ),
    "small-validation": Recipe(
        "validation",
        4,
        {"dense": (38, 20), "cnn": (4, 3), "smooth": (16, 10), "wide": (72, 48), "control": (48, 26)},
        is_small=True,
    ),
    "small": Recipe(
        "test",
        8,
        {
            "dense": (36, 22, 28, 24),
            "cnn": (4, 3, 3, 3),
            "smooth": (16, 10, 14, 14),
            "wide": (76, 48, 60, 56),
            "control": (48, 28, 24, 42),
        },
        is_small=True,
    ),
}


Slot = tuple[Member, Tier, int]


def slots(recipe: Recipe) -> Iterator[Slot]:
    """Families and tiers take turns, and each tier of a family goes through its networks."""
    drawn = Counter[Member]()
    turns: list[tuple[Family, Tier]] = [(FAMILIES[place % 5], TIERS[place % 3]) for place in range(ROUND - 1)]
    for round_number in range(recipe.rounds):
        # On the other families the root's attacks miss next to nothing.
        for family, tier in *turns, (FAMILIES[round_number % 2], TIERS[-1]):
            seed = (round_number + TIERS.index(tier)) % len(recipe.sizes[family])
            member = Member(family, recipe.sizes[family][seed], seed, recipe.pool, recipe.is_small)
            yield member, tier, drawn[member]
            drawn[member] += 1


def make_suite(
    name: str, wanted: list[Slot], folder: Path, reference: Reference, map_in_order: Callable[..., Iterator[Any]] = map
) -> Path:
    """Networks that the folder already holds are kept."""
    list(map_in_order(partial(_fit, folder), list(dict.fromkeys(member for member, _, _ in wanted))))
    instances = []
    with progress_bar(name, len(wanted)) as advance:
        for instance in map_in_order(partial(_draw, folder, reference), wanted):
            instances.append(instance)
            advance()
    write_drawn_suite(path := folder / f"{name}.npz", instances)
    return path


def _fit(folder: Path, member: Member) -> None:
    if not (path := folder / f"{member.name}.onnx").exists():
        replace_file(path, member.fitted().SerializeToString())


def _draw(folder: Path, reference: Reference, slot: Slot) -> DrawnInstance:
    member, tier, number = slot
    path = folder / f"{member.name}.onnx"
    return draw(member, path, cached_network(path, arithmetic="exact"), tier, number, reference)


def main(arguments: list[str] | None = None) -> int:
    parser = Parser(description="Make the hard and the small suites.")
    parser.add_argument("--suites", nargs="+", choices=RECIPES, default=list(RECIPES), help="default: all")
    parser.add_argument("--limit", type=whole_number(1), metavar="N", help="only the first N instances of each")
    parser.add_argument("--reference", choices=REFERENCES, default="mixed", help="what sets the difficulty")
    parser.add_argument("--out", type=Path, required=True, help="rsb/instances/data/drawn holds the package's own")
    declare_workers(parser)
    flags = parser.parse_args(arguments)

    def make() -> None:
        flags.out.mkdir(parents=True, exist_ok=True)
        with open_workers(flags.workers, flags.ray) as workers:
            for name in flags.suites:
                wanted = list(slots(RECIPES[name]))[: flags.limit]
                print(make_suite(name, wanted, flags.out.absolute(), flags.reference, workers.map), flush=True)

    return exit_status(parser.prog, make)


if __name__ == "__main__":
    raise SystemExit(main())
