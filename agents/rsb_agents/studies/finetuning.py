"""Three suites that share no input, a training run on two of them, and a comparison on the third."""

import argparse
import hashlib
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rsb import load_kernels
from rsb.formats import cases_of
from rsb.instances import Instance, Source, Wish, external_weights_digest, load_suite, make_folder
from rsb.jobs import Workers, open_workers
from rsb.search import FEW_INPUTS, before_splits, roots_of
from rsb.support import InputError
from rsb_agents.evaluation import REPORT_FILE, Plan, as_plain_text, cells, run_plan, summarise, write_report
from rsb_agents.settings import Settings, config_file, layered_settings, read_yaml
from rsb_agents.training import RunFolder, train_locked

from .payback import Tuned, finding

_PARTS = ("train", "validation", "test")
_PRESETS = {"neurons": "finetune", "inputs": "inputs", "moves": "finetune-proof"}  # by what is chosen
_TIMEOUT = 30.0  # written into the lists, for later use; the cap rules here


def finetune(source: Source, flags: argparse.Namespace) -> None:
    wish = Wish(flags.count, flags.seed, flags.fraction, before_splits if flags.branching else None)
    cap, work = (flags.max_subproblems, None) if flags.branching else (None, flags.max_work)
    # Named by what made them, so that another network or other flags can never resume on these instances.
    recipe = repr((flags.mean, flags.deviation, flags.fraction, flags.count, flags.seed)).encode()
    recipe += external_weights_digest(flags.network) + b"strategy" * (not flags.branching)
    if source.arithmetic != "exact":  # exact suites keep the names that earlier releases gave them
        recipe += source.arithmetic.encode()
    digest = hashlib.sha256(flags.network.read_bytes() + source.fingerprint() + recipe).hexdigest()[:10]
    train_suite, validation, test = suites = [flags.out.absolute() / f"instances-{digest}" / part for part in _PARTS]
    changes: dict[str, Any] = {"env.suite": str(train_suite), "validation.suite": str(validation)}
    if work:  # validation judges only the polish, whose searches are short
        changes |= {"validation.max_work": max(work / 4, 1), "opening.max_work": work}
    else:
        changes |= {"validation.max_subproblems": cap}
    changes |= {"seed": flags.seed, "arithmetic": source.arithmetic} | ({"steps": flags.steps} if flags.steps else {})

    def settings_of(preset: str) -> Settings:
        return layered_settings([(preset, read_yaml(config_file(preset))), ("the flags", changes)])

    goes_on = (folder := RunFolder(flags.out)).holds_run and not flags.overwrite
    if goes_on:  # before the suites are made; training checks what they hold
        earlier = folder.saved_settings()
        if earlier.arithmetic not in (None, source.arithmetic):  # or else only the suites' names would differ
            raise InputError(f"{folder.path}: its run is in {earlier.arithmetic} arithmetic, not {source.arithmetic}")
        if earlier.env.is_proof and flags.branching:
            raise InputError(f"{folder.path}: its run was made without --branching")
        settings = settings_of(_PRESETS[earlier.env.described.splitting])
        folder.check_resumable(settings, {})

    def make(suite: Path, among: np.ndarray, workers: Workers) -> None:
        unfinished = suite.with_suffix(".partial")
        shutil.rmtree(unfinished, ignore_errors=True)
        make_folder(source, unfinished, wish, _TIMEOUT, workers, among)
        unfinished.rename(suite)

    load_kernels()
    tuned = Tuned(folder)
    with open_workers(flags.workers, flags.ray) as workers:
        with nullcontext() if flags.branching else tuned.timed(flags.workers, goes_on):
            if not all(suite.exists() for suite in suites):
                for suite, among in zip(suites, source.shares(len(_PARTS), wish, workers), strict=True):
                    if not suite.exists():
                        make(suite, among, workers)
            if not goes_on:
                chosen = _usual_split(load_suite(train_suite, source.arithmetic)) if flags.branching else "moves"
                settings = settings_of(_PRESETS[chosen])
            if settings.env.features.splitting == "inputs":
                print("These instances are solved by splitting inputs, so a new policy learns which input to halve.")
            train_locked(
                settings,
                folder,
                flags.overwrite,
                partial(print, flush=True),
                not flags.overwrite,
                callbacks=tuned.forget,
            )
        methods = {"fsb": "fsb", "shipped": "rsb", "tuned": str(folder.policy.absolute())}
        if not flags.branching:
            tuned.keep()
            methods = {"schedule": "schedule", "shipped": "learned", "tuned": str(tuned.policy.absolute())}
        out = flags.out / "evaluation"
        plan = Plan({"held out": load_suite(test, source.arithmetic)}, methods, None, cap, work)
        rows = run_plan(plan, out, workers, flags.overwrite, extend=True)
    lines = summarise(rows, cap, baseline="shipped", max_work=work)
    write_report(out, rows, table := cells(lines, "shipped"), "shipped")
    places = f"Report: {out / REPORT_FILE}\nHeld-out suite: {flags.out / test.parent.name / test.name}"
    ending = finding(lines[-1].subproblem_ratio, "subproblems") if flags.branching else tuned.decide(*lines[-2:])
    print(as_plain_text(table), places, ending, sep="\n\n")


def _usual_split(instances: Sequence[Instance]) -> str:
    """What the verifier splits on most of them. A policy for the other kind would never be asked."""
    on_inputs = 0
    for instance in instances:
        for case in cases_of(*instance.load())[:1]:
            if np.count_nonzero(case.region.lower < case.region.upper) <= FEW_INPUTS:
                roots = roots_of(case, before_splits)
                on_inputs += isinstance(roots, list) and any(root.problem.splits == "inputs" for root in roots)
    return "inputs" if 2 * on_inputs > len(instances) else "neurons"
