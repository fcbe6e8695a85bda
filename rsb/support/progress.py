"""A progress bar that stays quiet in a log file."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LOG_LINES = 30


@contextmanager
def progress_bar(description: str, total: int, quiet: bool = False) -> Iterator[Callable[..., None]]:
    """Yields `advance(steps=1)`. Standard error gets a live bar on a terminal, and otherwise a rare plain line."""
    console = Console(stderr=True, quiet=quiet)
    if quiet or not console.is_interactive:
        yield _LogLines(console, description, total)
        return
    title = TextColumn("{task.description}", markup=False)
    columns = (title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, refresh_per_second=2, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(description, total=total)
        yield lambda steps=1: bar.advance(task, steps)


class _LogLines:
    def __init__(self, console: Console, description: str, total: int) -> None:
        self._console, self._description, self._total = console, description, total
        self._start = self._last_line = time.monotonic()
        self._done = 0

    def __call__(self, steps: int = 1) -> None:
        self._done += steps
        if (now := time.monotonic()) - self._last_line >= _SECONDS_BETWEEN_LOG_LINES:
            self._last_line = now
            elapsed = timedelta(seconds=round(now - self._start))
            self._console.out(f"{self._description}: {self._done}/{self._total} after {elapsed}", highlight=False)
