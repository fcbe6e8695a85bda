"""From a suite's name or path to its instances."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from rsb.formats import Arithmetic, ListedInstance, Network, Property, read_instance_list
from rsb.formats.queries import read_query
from rsb.support import NEVER, Deadline, InputError, blamed_on, is_plugin, load_function

from .arithmetics import in_arithmetic
from .builtin import SUITE_DIRECTORY, read_suite_file
from .cache import network_of
from .catalogue import Role
from .digests import external_weights_digest
from .drawn import DRAWN_DIRECTORY, DRAWN_SUITES, read_drawn_suite
from .instance import Instance
from .tiny import TABULAR_SUITES, read_tabular_suite
from .varied import VARIED_SUITES, is_varied, read_varied_suite

SUITES: tuple[str, ...] = (*get_args(Role), *DRAWN_SUITES, *TABULAR_SUITES, *VARIED_SUITES)
"""The names of the built-in suites."""
_SUITE_FILES = {".json": read_suite_file, ".npz": read_drawn_suite}  # of built-in or generated networks


@dataclass
class FileInstance(Instance):
    network: Path | Mapping[str, Path]
    specification: Path
    name: str
    timeout: float
    arithmetic: Arithmetic = "rounded"

    def load(self, deadline: Deadline = NEVER) -> tuple[Network, Property]:
        query = read_query(self.network, self.specification, deadline, network_of, self.arithmetic)
        return query.network, query.prop

    def files(self, folder: Path) -> tuple[Path | Mapping[str, Path], Path]:
        return self.network, self.specification

    def _sources(self) -> Sequence[Path | bytes]:
        if not isinstance(self.network, Mapping):
            return self.network, self.specification
        files = list(self.network.values())
        return *files, self.specification, " ".join(self.network).encode(), *map(external_weights_digest, files[1:])


def load_suite(name_or_path: str | Path, arithmetic: Arithmetic | None = None) -> Sequence[Instance]:
    """Get the instances of a suite.

    Args:
        name_or_path: A built-in suite's name; the path of an `instances.csv`, of its folder or of a suite file; or
            `FILE.py:FUNCTION` for a function that yields instances.
        arithmetic: What the verdicts speak of. By default that is `exact` for a built-in suite or a suite file,
            `rounded` for an `instances.csv`, and for a function whatever each instance names.
    """
    path = Path(name_or_path)
    if name_or_path in DRAWN_SUITES:
        instances = read_drawn_suite(DRAWN_DIRECTORY / f"{name_or_path}.npz")
    elif name_or_path in TABULAR_SUITES:
        instances = read_tabular_suite(str(name_or_path))
    elif is_varied(name_or_path):
        instances = read_varied_suite(str(name_or_path))
    elif name_or_path in SUITES:
        instances = read_suite_file(SUITE_DIRECTORY / f"{name_or_path}.json")
    elif is_plugin(name_or_path):
        instances = _own_instances(str(name_or_path))
    elif not os.path.exists(path):
        raise InputError(f"{name_or_path}: neither a file or folder nor one of the suites {', '.join(SUITES)}")
    elif path.is_dir():
        instances = _listed_instances(path / "instances.csv")
    else:
        instances = _SUITE_FILES.get(path.suffix.lower(), _listed_instances)(path)
    for instance, name in zip(instances, unique_names([instance.name for instance in instances]), strict=True):
        instance.name = name
    return in_arithmetic(instances, arithmetic)


def is_built_in_suite(name: str) -> bool:
    return name in SUITES or is_varied(name)


def arithmetic_of_suites(names: Sequence[str], arithmetic: Arithmetic | None) -> Arithmetic | None:
    """What `load_suite` would give all their instances, if the names alone tell."""

    def default_of(name: str) -> Arithmetic | None:
        is_ours = is_built_in_suite(name) or (Path(name).suffix.lower() in _SUITE_FILES and not os.path.isdir(name))
        return "exact" if is_ours else None if is_plugin(name) else "rounded"

    defaults = set(map(default_of, names))
    return arithmetic or (defaults.pop() if len(defaults) == 1 else None)


def unique_names(names: Sequence[str]) -> list[str]:
    """The names, with `#2`, `#3` and so on after those that repeat."""
    taken, uses, unique = set(names), Counter[str](), []
    for name in names:
        uses[name] += 1
        while uses[name] > 1 and f"{name}#{uses[name]}" in taken:
            uses[name] += 1
        unique.append(name if uses[name] == 1 else f"{name}#{uses[name]}")
    return unique


def _own_instances(name: str) -> list[Instance]:
    function = load_function(name)
    with blamed_on(name):
        instances = list(function())
    if not instances or not all(isinstance(instance, Instance) for instance in instances):
        raise InputError(f"{name}: must give one or more instances, made by BoxInstance or load_suite")
    return [copy(instance) for instance in instances]  # repeated names are about to change


def _listed_instances(path: Path) -> list[Instance]:
    return [_listed_instance(row) for row in read_instance_list(path)]


def _listed_instance(row: ListedInstance) -> Instance:
    network: Path | dict[str, Path]
    if isinstance(row.network, Mapping):
        network = {name: file.absolute() for name, file in row.network.items()}
        label = "+".join(file.name for file in network.values())
    else:
        network, label = row.network.absolute(), row.network.name
    return FileInstance(network, row.specification.absolute(), f"{label}/{row.specification.name}", row.timeout)
