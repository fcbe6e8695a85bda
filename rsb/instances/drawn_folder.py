"""Writing a family's instances as a VNN-COMP folder."""

from collections.abc import Iterable
from pathlib import Path

from rsb.formats import ListedInstance, write_instance_list
from rsb.formats.vnnlib import write_property
from rsb.support import InputError, progress_bar, replace_file

from .drawn import DrawnInstance


def write_drawn_folder(instances: Iterable[DrawnInstance], out: Path, count: int) -> Path:
    """Returns the path of the list. It is written after each instance, so an interrupted run leaves a sound folder."""
    listing, listed = out / "instances.csv", list[ListedInstance]()
    if listing.exists():
        raise InputError(f"{listing}: already exists; choose another --out")
    for part in "onnx", "vnnlib":
        (out / part).mkdir(parents=True, exist_ok=True)
    with progress_bar("Instances", count) as advance:
        for instance in instances:
            name, tier, number = instance.name.split("/")
            network, specification = out / f"onnx/{name}.onnx", out / f"vnnlib/{name}-tier-{tier}-{number}.vnnlib"
            if all(row.network != network for row in listed):
                source = instance.network
                replace_file(network, source.read_bytes() if isinstance(source, Path) else source.SerializeToString())
            write_property(instance.load()[1], specification)
            listed.append(ListedInstance(network, specification, instance.timeout))
            write_instance_list(listing, listed)
            advance()
    return listing
