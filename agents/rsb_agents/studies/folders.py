"""Which folders the studies write to."""

import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from rsb import VERIFIER_VERSION
from rsb.support import InputError
from rsb_agents.evaluation import REPORT_FILE, RESULTS_FILE
from rsb_agents.settings import Settings
from rsb_agents.training import RunFolder, inputs_of, suite_digest

from .study import run_name, short_digest

RUNS_FILE, TABLE_FILE, PLOT_FILE = "runs.txt", "table.md", "ratios.png"
REPORT_FILES = RESULTS_FILE, TABLE_FILE, PLOT_FILE, REPORT_FILE, RUNS_FILE
_OUR_RUNS = re.compile(rb"runs/[0-9a-f]{10}-seed\d+  ")
_OUR_REPORT = b'<table id="findings">'


def claim_report_folder(folder: Path, overwrite: bool) -> None:
    """A study's folder is known by its list of runs, which is written first and removed last."""
    taken = [name for name in REPORT_FILES if (folder / name).exists()]
    if overwrite:
        for name in taken:
            (folder / name).unlink()
    elif taken and not (RUNS_FILE in taken and _OUR_RUNS.match((folder / RUNS_FILE).read_bytes())):
        raise InputError(f"{folder}: already holds {', '.join(taken)}; change --out or pass --overwrite")
    elif REPORT_FILE in taken and _OUR_REPORT not in (folder / REPORT_FILE).read_bytes():  # earlier studies wrote none
        raise InputError(f"{folder}: already holds {REPORT_FILE}; change --out or pass --overwrite")


def run_folders(runs: Sequence[Settings], parent: Path) -> dict[str, Path]:
    """The folders of a study's runs, by `run_name`. A run that exists is known by what it has stored.

    All runs of a study are of one version of the verifier. An earlier version serves only if it finished them all.
    """
    stored, of_suite = _stored_runs(parent), cache(suite_digest)
    new: dict[str, Path] = {}
    found: dict[int, dict[str, RunFolder]] = defaultdict(dict)  # by the verifier's version
    for name, settings in {run_name(settings): settings for settings in runs}.items():
        inputs, new[name] = inputs_of(settings, of_suite), parent / name
        if RunFolder(parent / name).holds_run:
            digest = short_digest(repr((name, sorted(inputs.items()), VERIFIER_VERSION)).encode())
            new[name] = parent / f"{digest}-seed{settings.seed}"
        wanted = _comparable(settings)
        for folder in (folder for folder, saved in stored if saved == wanted):
            if folder.has_unknown_inputs:
                print(f"{folder.path}: recorded no digests of its files, so it is left out", file=sys.stderr)
            elif not folder.difference(settings, inputs):
                found[folder.provenance.verifier_version].setdefault(name, folder)
    whole = [version for version, own in found.items() if sum(one.finished for one in own.values()) == len(new)]
    version = VERIFIER_VERSION if VERIFIER_VERSION in whole or not whole else max(whole)
    if version != VERIFIER_VERSION:
        print(f"{parent}: keeping runs that version {version} of the verifier trained", file=sys.stderr)
    elif {name for own in found.values() for name in own} - found[version].keys():
        print(f"{parent}: runs of another version of the verifier are trained again beside them", file=sys.stderr)
    return new | {name: folder.path for name, folder in found[version].items()}


def _stored_runs(parent: Path) -> list[tuple[RunFolder, Settings]]:
    """The finished ones come first."""
    runs = []
    for folder in sorted(map(RunFolder, parent.glob("*-seed*")), key=lambda one: (not one.finished, one.path)):
        with suppress(InputError, OSError):  # a damaged one must not stop the studies that do not need it
            runs.append((folder, _saved(folder.path, folder.settings.read_bytes())))
    return runs


@lru_cache(4096)
def _saved(folder: Path, content: bytes) -> Settings:
    """A study that adds seeds asks again and again."""
    return _comparable(RunFolder(folder).saved_settings())


def _comparable(settings: Settings) -> Settings:
    return replace(settings, arithmetic=settings.common_arithmetic)
