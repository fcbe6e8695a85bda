"""Writing hard instances for a user's network as a VNN-COMP folder."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from rsb.formats import ListedInstance, write_instance_list
from rsb.formats.onnx import read_model, read_network
from rsb.formats.vnnlib import write_property
from rsb.jobs import Workers
from rsb.support import NEVER, InputError, progress_bar, replace_file

from .cache import cached_network
from .images import Images
from .robustness import Robustness
from .selection import Draw, draws, hard_instances, hard_radius


def make_folder(
    network_file: Path,
    images: Images,
    out: Path,
    count: int,
    seed: int,
    fraction: float,
    timeout: float,
    workers: Workers,
    among: np.ndarray | None = None,
) -> Path:
    """Returns the path of the list. It is written after each instance, so an interrupted run leaves a sound folder.

    `among` holds the indices of the images that may be used; by default all may.
    """
    network, listing = read_network(network_file), out / "instances.csv"
    images.check_fit(network)
    copy = out / "onnx" / network_file.name
    if listing.exists():
        raise InputError(f"{listing}: already exists; choose another --out")
    if copy.exists() and not copy.samefile(network_file):
        raise InputError(f"{copy}: already exists; choose another --out")

    def radii_of(batch: list[Draw]) -> Iterator[float | None]:
        jobs = ((network_file, images.robustness(draw.image, network), draw.position) for draw in batch)
        return workers.map(_radius_of, jobs)

    listed: list[ListedInstance] = []
    usable = list(range(len(images.labels))) if among is None else among.tolist()
    tries = (Draw(usable[d.image], d.position) for d in draws(len(usable), fraction, np.random.default_rng(seed)))
    out.mkdir(parents=True, exist_ok=True)
    with progress_bar("instances", count) as advance:
        for image, radius in hard_instances(radii_of, tries, count, len(usable)):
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


def _radius_of(job: tuple[Path, Robustness, float]) -> float | None:
    with threadpool_limits(1):  # the order of sums would vary with the number of threads
        return hard_radius(cached_network(job[0]), *job[1:])


def _copy_network(source: Path, target: Path) -> None:
    """The copy holds its weights itself, also where the source keeps them in another file."""
    content = read_model(source, NEVER).SerializeToString()
    target.parent.mkdir(exist_ok=True)
    replace_file(target, gzip.compress(content, mtime=0) if target.suffix.lower() == ".gz" else content)
