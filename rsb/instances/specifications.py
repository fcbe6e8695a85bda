"""A folder of VNN-LIB files for a user's network, of which those that need branching are kept."""

import hashlib
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from rsb.formats import Arithmetic, Case, Witness, cases_of
from rsb.formats.queries import read_query
from rsb.jobs import Workers
from rsb.search import Opening, roots_of
from rsb.support import InputError, progress_bar, replace_file

from .cache import network_of
from .source import Found, Source, Wish

_ENDINGS = (".vnnlib", ".vnnlib.gz")
_LEAST_BATCH = 16  # keeps the workers busy while the last few are sought


class Specifications(Source):
    def __init__(self, network_file: Path, path: Path, out: Path, arithmetic: Arithmetic) -> None:
        self.network_file, self.path, self.arithmetic = network_file, path, arithmetic
        by_content: dict[bytes, Path] = {}  # a file that repeats could otherwise be in two suites
        for file in _files_in(path, out):
            with open(file, "rb") as opened:
                by_content.setdefault(hashlib.file_digest(opened, "sha256").digest(), file)
        if not by_content:
            raise InputError(f"{path}: holds no .vnnlib or .vnnlib.gz file")
        self._files, self._digests = list(by_content.values()), list(by_content)
        for file in self._files:  # now, and not after hours of selection
            _cases(network_file, arithmetic, file)
        self._is_hard: dict[int, bool] = {}
        self.summary = f"{path}: {len(self._files):,} different specifications"

    def fingerprint(self) -> bytes:
        return b"".join(self._digests)

    def shares(self, parts: int, wish: Wish, workers: Workers) -> list[np.ndarray]:
        """The hard ones are found first, so that each suite gets as many."""
        hard = list(self._screened(self._shuffled(wish), wish.count and parts * wish.count, wish, workers))
        if len(hard) < parts:
            raise self._too_few(len(hard), f", but each of {parts} suites must have its own")
        return np.array_split(np.array(hard), parts)

    def hard(self, wish: Wish, workers: Workers, among: np.ndarray | None = None) -> Iterator[Found]:
        """The count is only an upper limit here."""
        found = 0
        for index in self._screened(
            self._shuffled(wish) if among is None else among.tolist(), wish.count, wish, workers
        ):
            file, found = self._files[index], found + 1
            yield Found(file.relative_to(self.path).as_posix(), partial(replace_file, content=file.read_bytes()))
        if not found:
            raise self._too_few(0, "; the root stage settles them all")

    def _shuffled(self, wish: Wish) -> list[int]:
        return np.random.default_rng(wish.seed).permutation(len(self._files)).tolist()

    def _screened(self, indices: list[int], count: int | None, wish: Wish, workers: Workers) -> Iterator[int]:
        waiting, missing = iter(indices), count or len(indices)
        with progress_bar("specifications", len(indices), quiet=self._is_hard.keys() >= set(indices)) as advance:
            while missing and (batch := list(islice(waiting, max(missing, _LEAST_BATCH)))):
                files = [self._files[index] for index in batch if index not in self._is_hard]
                answers = workers.map(
                    partial(_needs_branching, self.network_file, self.arithmetic, wish.opening), files
                )
                for index in batch:
                    if index not in self._is_hard:
                        self._is_hard[index] = next(answers)
                    advance()
                    if missing and self._is_hard[index]:
                        missing -= 1
                        yield index

    def _too_few(self, found: int, why: str) -> InputError:
        return InputError(f"{self.path}: {found} of its {len(self._files)} specifications need branching{why}")


def _files_in(folder: Path, out: Path) -> Iterator[Path]:
    """Not hidden ones, such as macOS leaves in an archive, nor the copies that an earlier run made in `out`."""
    is_out_inside = folder.resolve() in out.resolve().parents
    for file in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        is_copy = is_out_inside and out.resolve() in file.resolve().parents
        if file.name.lower().endswith(_ENDINGS) and file.is_file() and not (is_hidden or is_copy):
            yield file


def _cases(network_file: Path, arithmetic: Arithmetic, file: Path) -> list[Case]:
    query = read_query(network_file, file, read=network_of, arithmetic=arithmetic)
    return cases_of(query.network, query.prop)


def _needs_branching(network_file: Path, arithmetic: Arithmetic, opening: Opening | None, file: Path) -> bool:
    is_open = False
    with threadpool_limits(1):  # the order of sums would vary with the number of threads
        for case in _cases(network_file, arithmetic, file):
            try:
                roots = roots_of(case, opening)
            except OverflowError:
                return False
            if isinstance(roots, Witness):
                return False
            is_open |= bool(roots)
    return is_open
