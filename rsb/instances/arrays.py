"""Data in NumPy's files. Nothing is unpickled."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np

from rsb.support import InputError

from .dataset import LARGEST_VALUE, Dataset, Labels, check_size
from .reading import Reading

MAX_BYTES = 1 << 31
_INPUT_NAMES = ("images", "inputs", "x", "features", "data", "arr_0")
_LABEL_NAMES = ("labels", "label", "targets", "target", "y", "arr_1")


def read_npy(path: Path) -> np.ndarray:
    check_size(path, MAX_BYTES, "a few thousand rows are enough")
    with _refusing_damage(path, "an .npy file of a plain array"), open(path, "rb") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def read_npz(path: Path, reading: Reading) -> Dataset:
    with _refusing_damage(path, "an .npz file of plain arrays"):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path}: its arrays pass the limit of {MAX_BYTES >> 30} GiB")
        with np.load(path, allow_pickle=False) as stored:
            inputs, labels = _chosen_names(path, stored.files, reading)
            values = checked_numbers(np.asarray(stored[inputs]), f"{path}: `{inputs}`")
            named = Labels(np.asarray(stored[labels]), f"`{labels}`", path) if labels else None
    return Dataset(path, values, named, inputs.lower())


def checked_numbers(values: np.ndarray, place: str) -> np.ndarray:
    if values.dtype.kind not in "biuf":
        raise InputError(f"{place} must hold real numbers, but holds {values.dtype}")
    if not values.ndim or not values.size:
        raise InputError(f"{place} has the shape {values.shape}, but must be [N, ...] and not empty")
    if not max(-float(values.min()), float(values.max())) <= LARGEST_VALUE:  # NaN fails too
        is_sound = np.isfinite(values) & (np.abs(values) <= np.float64(LARGEST_VALUE))
        index = np.unravel_index(is_sound.argmin(), values.shape)
        raise InputError(f"{place} holds {values[index]} at {list(map(int, index))}, which is no finite float32")
    return values


def _chosen_names(path: Path, stored: Sequence[str], reading: Reading) -> tuple[str, str | None]:
    names = {name.lower(): name for name in stored}
    if len(reading.labels) > 1:
        raise InputError(f"{path}: --labels must name one array, not {len(reading.labels)}")
    for given in filter(None, (reading.inputs, *reading.labels)):
        if given.lower() not in names:
            raise InputError(f"{path}: has no array `{given}`, but holds {list(stored)}")

    def chosen(given: Sequence[str], usual: Sequence[str]) -> str | None:
        name = next((name for name in map(str.lower, given or usual) if name in names), None)
        return name and names.pop(name)

    inputs = chosen([reading.inputs], ()) if reading.inputs else None
    labels = chosen(reading.labels, _LABEL_NAMES)
    inputs = inputs or chosen((), list(names) if len(names) == 1 else _INPUT_NAMES)
    if inputs is None:
        raise InputError(f"{path}: holds the arrays {list(stored)}; say which to use with --inputs and --labels")
    return inputs, labels


@contextmanager
def _refusing_damage(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, MemoryError, OverflowError, TokenError):
        raise InputError(f"{path}: not {kind}, or a damaged one") from None
