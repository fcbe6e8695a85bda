"""A user's data as a file holds them."""

import stat
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rsb.support import InputError

LARGEST_VALUE = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False)
class Labels:
    """Classes, or the targets of a regression."""

    values: np.ndarray  # [N, columns], of numbers or text
    name: str  # where they are, as messages say it
    file: Path
    doubt: str = ""  # for a column that only looks like labels: the error if the network does not bear that out


@dataclass(frozen=True, eq=False)
class Dataset:
    path: Path
    values: np.ndarray  # [N, ...], finite
    labels: Labels | None
    name: str = ""  # of the array in an .npz file, in lower case
    left_out: tuple[str, ...] = ()  # columns, as messages say them

    @property
    def are_pixels(self) -> bool:
        """Whether they are to be divided by 255. A flat table of bytes may well hold counts, so it has to say so."""
        is_named = self.name == "images" and self.values.dtype.kind in "iu"
        return is_named or (self.values.dtype == np.uint8 and self.values.ndim > 2)


def check_size(path: Path, limit: int, advice: str) -> None:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):  # a device or a pipe may never end
        raise InputError(f"{path}: not a plain file")
    if status.st_size > limit:
        raise InputError(f"{path}: passes the limit of {limit >> 20:,} MiB; {advice}")
