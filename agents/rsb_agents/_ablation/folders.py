"""Which folder holds which of the studies' runs."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from .._inputs import inputs_of, suite_digest
from .._run_folder import RunFolder
from .._settings import Settings
from .study import run_name, short_digest


def run_folders(runs: Sequence[Settings], parent: Path) -> dict[str, Path]:
    """By `run_name`, which is the folder's name too unless a run on other files has taken it."""
    folders, of_suite = {}, cache(suite_digest)
    for name, settings in {run_name(settings): settings for settings in runs}.items():
        inputs, folder = inputs_of(settings, of_suite), RunFolder(parent / name)
        if folder.settings.exists() and folder.difference(settings, inputs):
            folder = RunFolder(parent / f"{short_digest(repr((settings, inputs)).encode())}-seed{settings.seed}")
        if folder.finished:
            folder.record_inputs(inputs)  # a run that has no digests notices changes from now on
        folders[name] = folder.path
    return folders
