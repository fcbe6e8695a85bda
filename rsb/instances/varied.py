"""The varied suites. Their networks are too many for the package, so they are fitted on first use and kept on disk."""

import sys
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path

from rsb.jobs import cores, open_workers
from rsb.memo import cache_folder
from rsb.support import InputError, progress_bar

from .catalogue import Pool
from .drawn import read_drawn_suite
from .instance import Instance

VARIED_SUITES: dict[str, tuple[Pool, int]] = {"varied-train": ("train", 300), "varied-validation": ("validation", 80)}
_TURNS = (
    "dense", "cnn", "wide", "smooth", "sensors", "residual", "dense", "cnn", "control", "formulas",
    "dense", "wide", "cnn", "smooth", "dense", "sensors", "residual", "cnn", "wide", "dense",
)  # fmt: skip
VARIED_FAMILIES = tuple(dict.fromkeys(_TURNS))
_RECIPE = 2  # raise it with any change to what a seed gives
_MOST_NETWORKS = 100_000


def is_varied(name: object) -> bool:
    return isinstance(name, str) and name.partition(":")[0] in VARIED_SUITES


def read_varied_suite(name: str) -> list[Instance]:
    """The networks take turns, so the first instances are a fair sample."""
    pool, members = _members(name)
    folder = cache_folder() / f"varied-{_RECIPE}"
    files = [folder / f"{family}-{pool}{number}.npz" for family, number in members]
    if missing := [member for member, file in zip(members, files, strict=True) if not file.exists()]:
        print(f"{name}: fitting {len(missing)} networks into {folder}, once", file=sys.stderr, flush=True)
        _make(folder, pool, missing)
    return list(filter(None, chain(*zip_longest(*map(read_drawn_suite, files)))))


def _members(name: str) -> tuple[Pool, list[tuple[str, int]]]:
    suite, _, options = name.partition(":")
    (pool, count), kept = VARIED_SUITES[suite], set(VARIED_FAMILIES)
    for option in filter(None, options.lower().split(",")):
        key, _, value = (part.strip() for part in option.partition("="))
        if key == "networks" and value.isdecimal() and 1 <= int(value) <= _MOST_NETWORKS:
            count = int(value)
        elif key in ("only", "without") and (named := set(value.split("+"))) <= set(VARIED_FAMILIES):
            kept = kept & named if key == "only" else kept - named
        else:
            raise InputError(
                f"{suite}: '{option}' is neither networks=1 to {_MOST_NETWORKS}, nor only= or without= with some of "
                f"{', '.join(VARIED_FAMILIES)}, joined by +"
            )
    if not (members := [(family, k) for k in range(count) if (family := _TURNS[k % len(_TURNS)]) in kept]):
        raise InputError(f"{name}: these options leave no network")
    return pool, members


def _make(folder: Path, pool: Pool, members: list[tuple[str, int]]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made: {error.strerror}; set RSB_CACHE_DIR") from None
    with open_workers(min(cores(), len(members))) as workers, progress_bar("Networks", len(members)) as advance:
        for _ in workers.map(partial(_write, folder, pool), members):
            advance()


def _write(folder: Path, pool: Pool, member: tuple[str, int]) -> None:
    from .families import write_member  # it loads torch

    write_member(folder, member[0], pool, member[1])
