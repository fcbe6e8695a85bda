"""From a user's network and a path to a source of instances."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rsb.formats import Arithmetic, Network
from rsb.formats.onnx import read_network
from rsb.support import InputError

from .arrays import checked_numbers, read_npy, read_npz
from .columns import read_csv, read_csv_labels
from .dataset import Dataset, Labels
from .images import Images, are_labelled_images
from .reading import Reading
from .samples import Samples
from .source import Source
from .specifications import Specifications

_TABLES = (".csv", ".tsv", ".txt", ".data")
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".pkl", ".pickle", ".pt", ".pth", ".h5", ".gz", ".mat")


def open_source(
    network_file: Path, path: Path, reading: Reading, out: Path, arithmetic: Arithmetic = "rounded"
) -> Source:
    """Reads and checks everything, so that bad input is refused before any work. `out` is never part of the source."""
    network = read_network(network_file, arithmetic=arithmetic)
    if path.is_dir():
        _refuse(reading, list(reading.given()), path, "a folder of specifications")
        return Specifications(network_file, path, out, arithmetic)
    if whole := [port for port in network.inputs if port.is_whole]:
        raise InputError(
            f"{network_file}: input {whole[0].name!r} has the type {whole[0].dtype}, which suits no box around a row; "
            "give a folder of specifications as the data"
        )
    data = read_data(path, lambda: network, reading)
    kind = Images if are_labelled_images(data, network, reading) else Samples
    return kind(network_file, network, data, reading)


def read_data(path: Path, network: Callable[[], Network], reading: Reading) -> Dataset:
    """Only a table asks for the network, so that an array's shape can help to import it."""
    if len(reading.labels) == 1 and (file := Path(reading.labels[0])).suffix.lower() in (".npy", ".csv"):
        values = read_npy(file) if file.suffix.lower() == ".npy" else read_csv_labels(file)
        data = read_data(path, network, replace(reading, labels=()))
        return replace(data, labels=Labels(values, file.name, file))
    suffix = path.suffix.lower()
    if suffix in _TABLES:
        _refuse(reading, ["--inputs"], path, "a table")
        return read_csv(path, network(), reading)
    if suffix == ".npy":
        _refuse(reading, ["--inputs", "--ignore"], path, "an .npy file")
        if reading.labels:
            raise InputError(f"{path}: holds one array, so --labels must name another .npy or .csv file")
        return Dataset(path, checked_numbers(read_npy(path), f"{path}: the array"), None)
    if suffix in (*_OTHER_FORMATS, ".vnnlib"):
        raise InputError(f"{path}: the data must be a .csv, .npy or .npz file, or a folder of specifications")
    _refuse(reading, ["--ignore"], path, "an .npz file")
    return read_npz(path, reading)  # an archive may have any name


def _refuse(reading: Reading, flags: list[str], path: Path, kind: str) -> None:
    if idle := [flag for flag in flags if flag in reading.given()]:
        raise InputError(f"{path}: {idle[0]} does not apply to {kind}")
