"""Remake the tabular suites: `python -m rsb.tabular.suites --out DIR`."""

import json
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsb.formats import cases_of
from rsb.instances import TABULAR_SUITES, tiny_instance
from rsb.search import Rules, cheapest_root
from rsb.support import Parser, exit_status, progress_bar, replace_file

from .programme import Programme
from .store import built, file_name, root_of
from .table import Table

Row = tuple[int, float, float]

_MARGIN = 0.03  # by which the property holds, as a share of the distance from the root's bound to the minimum
_LEAST_SPREAD, _LEAST_TREE = 3, 10  # the random policy's subproblems over the fewest, and those
_HIGH_LIMIT = 100.0  # leaves every root open
_SEEDS_OF_A_SUITE = 100_000


class _Recipe(NamedTuple):
    size: int
    neurons: int
    ships_tables: bool = False


_RECIPES = _Recipe(300, 11), _Recipe(200, 11), _Recipe(200, 11), _Recipe(32, 9, ships_tables=True)


def drawn(seed: int, neurons: int) -> Row | None:
    """A true property with so many unstable neurons, if this network has one on which the choices matter."""
    low, high = 0.01, 1.5
    for _ in range(12):
        (case,) = cases_of(*tiny_instance(seed, radius := round((low * high) ** 0.5, 4), _HIGH_LIMIT).load())
        root = cheapest_root(case, case.region, rules=Rules("neurons"))
        assert root
        if (unstable := len(root.candidates.id)) == neurons:
            break
        low, high = (radius, high) if unstable < neurons else (low, radius)
    else:
        return None
    relaxed, least = ((programme := Programme(root)).solve([0] * neurons) or [np.inf])[0], programme.minimum()
    if least - relaxed < 1e-3:
        return None
    row = seed, radius, round(_HIGH_LIMIT + least - _MARGIN * (least - relaxed), 6)
    table = Table(root := root_of(instance := tiny_instance(*row)), built(instance.name, root))
    return row if _LEAST_TREE <= table.smallest[0] <= table.graph().tree_size() / _LEAST_SPREAD else None


def rows_of(suite: str) -> Iterator[Row]:
    recipe = _RECIPES[place := TABULAR_SUITES.index(suite)]
    return islice(filter(None, (drawn(seed, recipe.neurons) for seed in count(place * _SEEDS_OF_A_SUITE))), recipe.size)


def _make(suite: str, out: Path) -> None:
    recipe, lines = _RECIPES[TABULAR_SUITES.index(suite)], []
    out.mkdir(parents=True, exist_ok=True)
    with progress_bar(suite, recipe.size) as advance:
        for row in rows_of(suite):
            lines.append(json.dumps(row))
            if recipe.ships_tables:
                bounded = built((instance := tiny_instance(*row)).name, root_of(instance))
                np.savez_compressed(out / file_name(instance), **bounded._asdict())
            advance()
    replace_file(out / f"{suite}.json", "[\n" + ",\n".join(lines) + "\n]\n")


def main() -> int:
    parser = Parser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--suites", nargs="+", choices=TABULAR_SUITES, default=TABULAR_SUITES)
    flags = parser.parse_args()

    def make_all() -> None:
        for suite in flags.suites:
            _make(suite, flags.out)

    return exit_status(parser.prog, make_all)


if __name__ == "__main__":
    raise SystemExit(main())
