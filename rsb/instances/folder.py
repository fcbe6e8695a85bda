"""Writing hard instances for a user's network as a VNN-COMP folder."""

import gzip
from pathlib import Path

import numpy as np

from rsb.formats import ListedInstance, write_instance_list
from rsb.formats.onnx import read_model
from rsb.jobs import Workers
from rsb.support import NEVER, InputError, replace_file

from .source import Source, Wish


def check_unused(out: Path, network_file: Path) -> None:
    listing, copy = out / "instances.csv", out / "onnx" / network_file.name
    if listing.exists():
        raise InputError(f"{listing}: already exists; choose another --out")
    if copy.exists() and not copy.samefile(network_file):
        raise InputError(f"{copy}: already exists; choose another --out")


def make_folder(
    source: Source, out: Path, wish: Wish, timeout: float, workers: Workers, among: np.ndarray | None = None
) -> Path:
    """Returns the path of the list. It is written after each instance, so an interrupted run leaves a sound folder.

    `among` is one of the source's shares; by default all of it may be used.
    """
    check_unused(out, source.network_file)
    listing, copy = out / "instances.csv", out / "onnx" / source.network_file.name
    listed: list[ListedInstance] = []
    out.mkdir(parents=True, exist_ok=True)
    for found in source.hard(wish, workers, among):
        specification = out / "vnnlib" / found.name
        specification.parent.mkdir(parents=True, exist_ok=True)
        if not copy.exists():
            _copy_network(source.network_file, copy)
        found.write(specification)
        listed.append(ListedInstance(copy, specification, timeout))
        write_instance_list(listing, listed)
    return listing


def _copy_network(source: Path, target: Path) -> None:
    """The copy holds its weights itself, also where the source keeps them in another file."""
    content = read_model(source, NEVER).SerializeToString()
    target.parent.mkdir(exist_ok=True)
    replace_file(target, gzip.compress(content, mtime=0) if target.suffix.lower() == ".gz" else content)
