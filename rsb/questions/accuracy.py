"""The share of a data set on which a classifier is proved right within a radius."""

import sys
from collections import Counter
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any, get_args

from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from rsb.formats import Arithmetic
from rsb.formats.onnx import Shape
from rsb.search import Strategy
from rsb.support import Deadline, InputError, OutOfTime, describe, locked, one_line, progress_bar

from ..from_torch import Model
from ..warm_up import load_kernels
from .arguments import size, whole
from .classifier import Classifier, Clip, reading_with
from .record import Record, Row, Status
from .verifier import Verifier

_STATUS_OF: dict[str, Status] = {"unsat": "certified", "sat": "broken", "timeout": "timeout", "unknown": "unknown"}


@dataclass(frozen=True)
class Accuracy:
    """The true accuracy under attack lies between `certified` and `unbroken`. It prints as a short report.

    Attributes:
        rows: One for each input, in the order of the data.
    """

    rows: tuple[Row, ...] = field(repr=False)

    @property
    def counts(self) -> dict[str, int]:
        """The number of rows with each status."""
        return dict.fromkeys(get_args(Status), 0) | Counter(row.status for row in self.rows)

    @property
    def certified(self) -> float:
        """The share of all rows that are certified."""
        return self.counts["certified"] / len(self.rows)

    @property
    def unbroken(self) -> float:
        """The share that are neither misclassified nor broken."""
        return (len(self.rows) - self.counts["misclassified"] - self.counts["broken"]) / len(self.rows)

    @property
    def clean(self) -> float:
        """The share that are not misclassified."""
        return (len(self.rows) - self.counts["misclassified"]) / len(self.rows)

    def __str__(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.counts.items() if count)
        shares = f"certified accuracy {self.certified:.2%}, unbroken {self.unbroken:.2%}, clean {self.clean:.2%}"
        return f"{shares}\n{len(self.rows):,} row{'s' * (len(self.rows) > 1)}: {counts}"

    def __repr__(self) -> str:
        return f"<Accuracy: {'; '.join(str(self).splitlines())}>"


def certified_accuracy(
    network: Model,
    data: Any,
    labels: Any = None,
    *,
    radius: float,
    norm: float | str = "inf",
    mean: ArrayLike = 0.0,
    deviation: ArrayLike = 1.0,
    scale: ArrayLike | None = None,
    clip: Clip = None,
    classes: Sequence[Any] | None = None,
    threshold: float | None = None,
    limit: int | None = None,
    timeout: float | None = 60,
    max_work: float | None = None,
    strategy: str | Path | Strategy | None = None,
    threads: int | None = None,
    arithmetic: Arithmetic = "rounded",
    shape: Shape | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Accuracy:
    """Prove or refute, for each row of the data, that the whole ball around it gets its label.

    Args:
        network: An ONNX file or model, or a torch module.
        data: An array or tensor with a row for each input, a torch `Dataset` or `DataLoader` of inputs and labels, or a
            file as `rsb instances` reads it. Images of the type `uint8` are divided by 255.
        labels: The class of each row. For a file, the name of a column, an array or another file will do.
        radius: In the units of the data, before `mean` and `deviation`.
        norm: `1`, `2` or `"inf"`.
        mean: The network gets `(value - mean) / deviation`. One number, or one for each channel or feature.
        deviation: Likewise.
        scale: How far each channel or feature moves at a radius of 1. A scale of 0 fixes it.
        clip: The least and the greatest value of an input, or False for none. By default images in [0, 1] stay there,
            and other data are not clipped.
        classes: The label of each class, in the order of the outputs. By default those in the file, or else 0, 1, ...
        threshold: Between the two classes of a single score. By default 0.5 after a sigmoid, and 0 for a logit.
        limit: Take only so many rows, from the start.
        timeout: The limit in seconds for each row.
        max_work: The limit on the work of each search.
        strategy: As for `verify`. It is called from all threads.
        threads: By default one for each core.
        arithmetic: As for `verify`.
        shape: Of the network's input, with its batch axis, where the data do not tell.
        out: A folder for the rows and the counterexamples. The same call resumes there.
        overwrite: Start that folder again.
        quiet: Print neither the line on how the data were understood nor a progress bar.

    Raises:
        InputError: For a file or an argument that cannot be used, and for a folder that holds other results.
        OSError: For data that cannot be opened, or a folder that cannot be written.
    """
    verifier = Verifier(strategy, timeout, max_work, threads, arithmetic)
    reading = reading_with(mean, deviation, scale, threshold)
    classifier = Classifier(network, data, labels, reading, norm, clip, classes, shape, verifier)
    return accuracy_of(classifier, verifier, radius, limit, out, overwrite, quiet)


def accuracy_of(
    classifier: Classifier, verifier: Verifier, radius: float, limit: int | None, out: str | Path | None,
    overwrite: bool, quiet: bool = False,
) -> Accuracy:  # fmt: skip
    radius = size("radius", radius, may_be_zero=True)
    wanted = range(len(classifier))[: None if limit is None else whole("limit", limit, 1)]
    if classifier.labels is None:
        raise InputError(f"{classifier.path}: an accuracy needs labels, and none were found; pass --labels")
    with ExitStack() as stack:
        record, rows = None if out is None else Record(Path(out)), {}
        if record:
            stack.enter_context(locked(Path(out or "")))
            question = classifier.identity() | {"radius": radius}
            rows = {row.row: row for row in record.open(question, verifier.effort, overwrite)}
        left = [row for row in wanted if row not in rows]
        if not quiet:
            done = len(wanted) - len(left)
            print(classifier.summary + f"; resuming with {done:,} done" * bool(done), file=sys.stderr)
        advance = stack.enter_context(progress_bar("rows", len(left), quiet))
        for row in stack.enter_context(closing(_searched(classifier, verifier, radius, left))):
            if record:
                record.add(row)
            rows[row.row] = row
            advance()
        if record:
            record.write(list(rows.values()))
    return Accuracy(tuple(rows[row] for row in wanted))


class _Stoppable(Deadline):
    def __init__(self, seconds: float | None, stop: Event) -> None:
        super().__init__(seconds)
        self._stop = stop

    def check(self) -> None:
        if self._stop.is_set():
            raise OutOfTime
        super().check()


def _searched(classifier: Classifier, verifier: Verifier, radius: float, rows: list[int]) -> Generator[Row, None, None]:
    """As they finish. Threads share the network and take any strategy, and the kernels release the GIL."""
    stop, for_each = Event(), max(verifier.threads // max(len(rows), 1), 1)

    def searched(row: int) -> Row:
        label, deadline = classifier.label_of(row), _Stoppable(verifier.timeout, stop)
        try:
            if classifier.mistake_at(row):
                return Row(row, label, "misclassified")
            region = classifier.around(row).region(radius, classifier.goals_at(row))
            result = verifier.search(classifier.network, region, deadline, verifier.max_work, for_each)
        except Exception as error:  # it must not cost the other rows
            return Row(row, label, "error", round(deadline.elapsed(), 3), 0, describe(error))
        costs, witness = (round(result.seconds, 3), result.subproblems), getattr(result.witness, "inputs", None)
        return Row(row, label, _STATUS_OF[result.verdict], *costs, one_line(result.reason or ""), witness)

    if min(verifier.threads, len(rows)) > 1:
        load_kernels()  # a thread that loaded one would stop the clocks of all
    # Each search puts back the limit that it found, which would lift it for the others.
    with threadpool_limits(1), ThreadPoolExecutor(verifier.threads) as pool:
        try:
            for future in as_completed([pool.submit(searched, row) for row in rows]):
                yield future.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
