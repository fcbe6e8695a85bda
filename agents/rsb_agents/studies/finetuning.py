"""Three suites that share no image, a training run on two of them, and a comparison on the third."""

import argparse
import hashlib
import math
import shutil
from functools import partial
from pathlib import Path

import numpy as np

from rsb import compile_if_needed
from rsb.instances import external_weights_digest, load_suite, make_folder, read_images
from rsb.jobs import Workers, open_workers
from rsb.support import InputError
from rsb_agents.evaluation import REPORT_FILE, Plan, Ratio, as_plain_text, cells, run_plan, summarise, write_report
from rsb_agents.settings import config_file, layered_settings, read_yaml
from rsb_agents.training import RunFolder, train_locked

_PARTS = ("train", "validation", "test")
_TIMEOUT = 30.0  # written into the lists, for later use; the cap rules here


def finetune(flags: argparse.Namespace) -> None:
    images, cap = read_images(flags.images, flags.mean, flags.deviation), flags.max_subproblems
    if len(images.labels) < len(_PARTS):
        raise InputError(f"{flags.images}: needs at least {len(_PARTS)} images, as the suites may share none")
    # Named by what made them, so that another network or other flags can never resume on these instances.
    recipe = repr((flags.mean, flags.deviation, flags.fraction, flags.count, flags.seed)).encode()
    recipe += external_weights_digest(flags.network)
    digest = hashlib.sha256(flags.network.read_bytes() + flags.images.read_bytes() + recipe).hexdigest()[:10]
    train_suite, validation, test = suites = [flags.out.absolute() / f"instances-{digest}" / part for part in _PARTS]
    changes = {"env.suite": str(train_suite), "validation": {"suite": str(validation), "max_subproblems": cap}}
    changes |= {"seed": flags.seed} | ({"steps": flags.steps} if flags.steps else {})
    settings = layered_settings([("finetune", read_yaml(config_file("finetune"))), ("the flags", changes)])
    if (folder := RunFolder(flags.out)).holds_run and not flags.overwrite:
        folder.check_resumable(settings, {})  # before the suites are made; training checks what they hold

    def make(suite: Path, among: np.ndarray, workers: Workers) -> None:
        unfinished = suite.with_suffix(".partial")
        shutil.rmtree(unfinished, ignore_errors=True)
        make_folder(
            flags.network, images, unfinished, flags.count, flags.seed, flags.fraction, _TIMEOUT, workers, among
        )
        unfinished.rename(suite)

    compile_if_needed()
    shares = np.array_split(np.random.default_rng(flags.seed).permutation(len(images.labels)), len(_PARTS))
    with open_workers(flags.workers, flags.ray) as workers:
        for suite, among in zip(suites, shares, strict=True):
            if not suite.exists():
                make(suite, among, workers)
        train_locked(settings, folder, flags.overwrite, partial(print, flush=True), resume=not flags.overwrite)
        methods = {"fsb": "fsb", "shipped": "rsb", "tuned": str(folder.policy.absolute())}
        out = flags.out / "evaluation"
        rows = run_plan(
            Plan({"held out": load_suite(test)}, methods, None, cap), out, workers, flags.overwrite, extend=True
        )
    lines = summarise(rows, cap, baseline="shipped")
    write_report(out, rows, table := cells(lines, "shipped"), "shipped")
    print(as_plain_text(table), f"Report: {out / REPORT_FILE}", finding(lines[-1].subproblem_ratio), sep="\n\n")


def finding(ratio: Ratio) -> str:
    if math.isnan(ratio.mean):
        return "No method solved a held-out instance, so nothing can be said; try a smaller --fraction."
    effect = "helped" if ratio.high < 1 else "hurt" if ratio.low > 1 else "made no clear difference"
    return f"Fine-tuning {effect}: {ratio} of the shipped policy's subproblems on held-out images."
