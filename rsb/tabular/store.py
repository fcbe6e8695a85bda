"""From an instance to its table, which is built once and then kept on disk."""

from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import numpy as np

from rsb.formats import cases_of
from rsb.instances import TABULAR_DIRECTORY, Instance, digest, instance_digests
from rsb.memo import cache_folder
from rsb.search import Rules, Search, Subproblem, cheapest_root
from rsb.strategies import Upb
from rsb.support import InputError
from rsb.version import VERIFIER_VERSION

from .graph import SplitGraph
from .programme import Programme
from .table import Bounded, Table

MOST_NEURONS = 12
_FORMAT = 1


def root_of(instance: Instance) -> Subproblem:
    """Refuses an instance that can have no table."""
    cases = cases_of(*instance.load()) if instance.arithmetic == "exact" else ()
    if len(cases) != 1 or len(goals := cases[0].region.goals) != 1 or len(goals[0].limits) != 1:
        raise InputError(f"{instance.name}: a table needs exact arithmetic, one box and one unsafe half-space")
    if (root := cheapest_root(cases[0], cases[0].region, rules=Rules("neurons"))) is None or not root.needs_a_move:
        raise InputError(f"{instance.name}: needs no split, so it has no table")
    problem, unstable = root.problem, int(root.problem.candidates(root).sum())
    are_relus = all(layer.operator.name == "relu" for layer in problem.case.network.layers)
    if not (are_relus and unstable == (problem.ids >= 0).sum() and not problem.case.integer.any()):
        raise InputError(f"{instance.name}: a table needs real inputs, and no other neurons than ReLUs")
    if unstable > MOST_NEURONS:
        raise InputError(f"{instance.name}: has {unstable} unstable neurons, and a table takes {MOST_NEURONS}")
    return root


def built(name: str, root: Subproblem) -> Bounded:
    """No verdict rests on HiGHS, as the verifier first proves the property in its own way."""
    (search := Search([root])).run(Upb())
    if search.verdict != "unsat":
        raise InputError(f"{name}: a table needs a property that holds, and this one is {search.verdict}")
    keys, *solved = (programme := Programme(root, 0.0)).open_subproblems()
    if not len(keys):
        raise InputError(f"{name}: needs no split, so it has no table")
    if (graph := SplitGraph(keys, len(programme.neurons))).depths.max() == len(programme.neurons):
        raise InputError(f"{name}: holds by too small a margin for a table")
    return Bounded(keys, *solved, smallest=(-graph.best_values(-2.0, 1).max(1)).astype(np.int32))  # type: ignore[misc]


def file_name(instance: Instance) -> str:
    (own,) = instance_digests([instance]).values()
    return f"{digest(repr((own, _FORMAT, VERIFIER_VERSION)).encode())}.npz"


def is_stored(instance: Instance) -> bool:
    return any(path.exists() for path in _places(instance))


def stored_table(instance: Instance) -> Table:
    root = root_of(instance)
    if not instance._sources():  # nothing would tell its file from another's
        return Table(root, built(instance.name, root))
    for path in (places := _places(instance)):
        with suppress(Exception), np.load(path) as stored:  # a zip file has checksums, and a damaged one is built anew
            return Table(root, Bounded(**stored))
    bounded, partial = built(instance.name, root), places[-1].with_name(f"{uuid4()}.partial.npz")
    with suppress(OSError):  # it is only a cache
        partial.parent.mkdir(parents=True, exist_ok=True)
        try:
            np.savez(partial, **bounded._asdict())
            partial.replace(places[-1])
        finally:
            partial.unlink(missing_ok=True)
    return Table(root, bounded)


def _places(instance: Instance) -> list[Path]:
    return [folder / file_name(instance) for folder in (TABULAR_DIRECTORY, cache_folder() / "tables")]
