"""Writing hard instances, for a user's network or of a family, as a VNN-COMP folder."""

import gzip
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from onnx import ModelProto

from rsb.formats import ListedInstance, write_instance_list
from rsb.formats.onnx import read_model
from rsb.formats.vnnlib import write_property
from rsb.jobs import Workers
from rsb.support import NEVER, InputError, progress_bar, replace_file

from .drawn import DrawnInstance
from .source import Found, Source, Wish

_Row = tuple[str, Path | ModelProto, Found, float]  # a network's file name, the network, a specification, a timeout


def check_unused(out: Path, network_file: Path | None = None) -> None:
    if (listing := out / "instances.csv").exists():
        raise InputError(f"{listing}: already exists; choose another --out")
    if network_file and (copy := out / "onnx" / network_file.name).exists() and not copy.samefile(network_file):
        raise InputError(f"{copy}: already exists; choose another --out")


def make_folder(
    source: Source, out: Path, wish: Wish, timeout: float, workers: Workers, among: np.ndarray | None = None
) -> Path:
    """Returns the path of the list. `among` is one of the source's shares; by default all of it may be used."""
    check_unused(out, network := source.network_file)
    return _write(out, ((network.name, network, found, timeout) for found in source.hard(wish, workers, among)))


def write_drawn_folder(instances: Iterable[DrawnInstance], out: Path, count: int) -> Path:
    """Returns the path of the list."""

    def rows(advance: Callable[[], object]) -> Iterator[_Row]:
        for instance in instances:
            name, tier, number = instance.name.split("/")
            found = Found(f"{name}-tier-{tier}-{number}.vnnlib", partial(write_property, instance.load()[1]))
            yield f"{name}.onnx", instance.network, found, instance.timeout
            advance()

    check_unused(out)
    with progress_bar("Instances", count) as advance:
        return _write(out, rows(advance))


def _write(out: Path, rows: Iterable[_Row]) -> Path:
    """The list is written after each instance, so an interrupted run leaves a sound folder."""
    listing, listed = out / "instances.csv", list[ListedInstance]()
    out.mkdir(parents=True, exist_ok=True)
    for name, network, found, timeout in rows:
        copy, specification = out / "onnx" / name, out / "vnnlib" / found.name
        specification.parent.mkdir(parents=True, exist_ok=True)
        if all(row.network != copy for row in listed):
            _copy_network(network, copy)
        found.write(specification)
        listed.append(ListedInstance(copy, specification, timeout))
        write_instance_list(listing, listed)
    return listing


def _copy_network(source: Path | ModelProto, target: Path) -> None:
    """The copy holds its weights itself, also where the source keeps them in another file."""
    if isinstance(source, Path) and target.exists() and target.samefile(source):
        return
    content = read_model(source, NEVER).SerializeToString()
    target.parent.mkdir(exist_ok=True)
    replace_file(target, gzip.compress(content, mtime=0) if target.suffix.lower() == ".gz" else content)
