"""Which folders the studies write to."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from rsb.support import InputError
from rsb_agents.evaluation import RESULTS_FILE
from rsb_agents.settings import Settings
from rsb_agents.training import RunFolder, inputs_of, suite_digest

from .study import run_name, short_digest

RUNS_FILE, TABLE_FILE, PLOT_FILE = "runs.txt", "table.md", "ratios.png"
_OUR_RUNS = re.compile(rb"runs/[0-9a-f]{10}-seed\d+  ")


def claim_report_folder(folder: Path, overwrite: bool) -> None:
    """A study's folder is known by its list of runs, which is written first and removed last."""
    taken = [name for name in (RESULTS_FILE, TABLE_FILE, PLOT_FILE, RUNS_FILE) if (folder / name).exists()]
    if overwrite:
        for name in taken:
            (folder / name).unlink()
    elif taken and not (RUNS_FILE in taken and _OUR_RUNS.match((folder / RUNS_FILE).read_bytes())):
        raise InputError(f"{folder}: already holds {', '.join(taken)}; change --out or pass --overwrite")


def run_folders(runs: Sequence[Settings], parent: Path) -> dict[str, Path]:
    """By `run_name`, which is the folder's name too unless a run that had, or may have had, other files took it."""
    folders, of_suite = {}, cache(suite_digest)
    for name, settings in {run_name(settings): settings for settings in runs}.items():
        inputs, folder = inputs_of(settings, of_suite), RunFolder(parent / name)
        folders[name] = folder.path
        if folder.settings.exists() and (folder.has_unknown_inputs or folder.difference(settings, inputs)):
            folders[name] = other = parent / _name_with_inputs(settings, inputs)
            if folder.has_unknown_inputs and not other.exists():
                print(f"{folder.path}: recorded no digests of its files, so {other} is trained", file=sys.stderr)
    return folders


def _name_with_inputs(settings: Settings, inputs: dict[str, str]) -> str:
    """In exact arithmetic it is the name that settings of format 1 gave."""
    text = repr((replace(settings, arithmetic=settings.common_arithmetic), inputs))
    text = text.replace(f"format={settings.format}", "format=1", 1).replace(", arithmetic='exact'", "")
    return f"{short_digest(text.encode())}-seed{settings.seed}"
