"""Writing hard instances for a user's network as a VNN-COMP folder."""

import gzip
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from .._deadline import NEVER
from .._errors import InputError
from .._progress import progress_bar
from ..formats._onnx import read_network
from ..formats._onnx._file import read_model
from ..formats._vnncomp import ListedInstance, write_instance_list
from ..formats._vnnlib import write_property
from ._images import Images
from ._selection import Draw, draws, hard_instances, hard_radius


def make_folder(
    network_file: Path, images: Images, out: Path, count: int, seed: int, fraction: float, timeout: float
) -> Path:
    """Returns the path of the list. It is written after each instance, so an interrupted run leaves a sound folder."""
    network, listing = read_network(network_file), out / "instances.csv"
    images.check_fit(network)
    copy = out / "onnx" / network_file.name
    if listing.exists():
        raise InputError(f"{listing}: already exists; choose another --out")
    if copy.exists() and not copy.samefile(network_file):
        raise InputError(f"{copy}: already exists; choose another --out")

    def radius_of(draw: Draw) -> float | None:
        return hard_radius(network, images.robustness(draw.image, network), draw.position)

    listed: list[ListedInstance] = []
    tries = draws(len(images.labels), fraction, np.random.default_rng(seed))
    out.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1), progress_bar("instances", count) as advance:
        for image, radius in hard_instances(radius_of, tries, count, len(images.labels)):
            specification = out / "vnnlib" / f"image_{image}_radius_{radius}.vnnlib"
            specification.parent.mkdir(exist_ok=True)
            if not copy.exists():
                _copy_network(network_file, copy)
            write_property(images.robustness(image, network).within(radius), specification)
            listed.append(ListedInstance(copy, specification, timeout))
            write_instance_list(listing, listed)
            advance()
    if len(listed) < count:
        raise InputError(
            f"{images.path}: gave only {len(listed)} of {count} hard instances; the other images are misclassified "
            "(check --mean and --deviation) or need no branching at any radius"
        )
    return listing


def _copy_network(source: Path, target: Path) -> None:
    """The copy holds its weights itself, also where the source keeps them in another file."""
    content = read_model(source, NEVER).SerializeToString()
    target.parent.mkdir(exist_ok=True)
    target.write_bytes(gzip.compress(content, mtime=0) if target.suffix.lower() == ".gz" else content)
