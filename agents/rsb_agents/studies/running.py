"""Training what a study needs, evaluating it, and adding seeds until it is precise enough."""

import math
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from rsb import VERIFIER_VERSION, load_kernels
from rsb.instances import joined_arithmetics, load_suite
from rsb.jobs import Workers
from rsb.support import InputError, describe, locked, progress_bar, replace_file
from rsb_agents.evaluation import Plan, Row, as_plain_text, discard_results, named_suites, run_plan, write_rows
from rsb_agents.settings import Settings, suite_names
from rsb_agents.training import RunFolder, sampled

from .board import Board
from .curves import curves_of
from .findings import Comparison, Finding, Optima, cells_of, findings_of, goal_of, label, legend_of, widest
from .folders import RUNS_FILE, claim_report_folder, run_folders
from .held_out import held_out
from .intervals import FIRST_LOOK, next_look
from .on_tables import SMALLEST, build_tables, optimal_sizes, rows_on_tables
from .report import write_report
from .study import Budget, Study, run_name, short_digest


def run_studies(studies: Sequence[Study], out: Path, workers: Workers, overwrite: bool = False) -> None:
    """Finished runs and rows in `out` are kept, so the same call goes on where an earlier one stopped."""
    running = [_Running(study, out, workers) for study in studies]
    for study in studies:
        claim_report_folder(out / study.name, overwrite)
    for study in studies if overwrite else ():  # all at the start, so that an interrupted call can go on
        for folder in run_folders(
            study.with_seeds(study.until.seeds if study.until else 0).runs, out / "runs"
        ).values():
            if folder.exists():
                with locked(folder):
                    RunFolder(folder).clear()
        discard_results(out / "runs" / _evaluation_name(study.budget))
    load_kernels()
    for one in running:
        one.run()


class _Running:
    def __init__(self, study: Study, out: Path, workers: Workers) -> None:
        self._study, self._runs, self._folder, self._workers = study, out / "runs", out / study.name, workers
        self._suites = named_suites(study.budget.suites, study.budget.limit, study.budget.arithmetic)
        self._held_out, self._notes = held_out(study, self._suites)
        self._rows: list[Row] = []
        self._trained = 0

    def run(self) -> None:
        optima, until, start = self._solved_tables(), self._study.until, time.monotonic()
        study, done, seconds = self._study.with_seeds(FIRST_LOOK if until else 0), 0, 0.0
        while True:
            began, trained = time.monotonic(), self._trained
            findings, notes = self._look(study, optima)
            reached, seeds = widest(study, findings).width, len(study.seeds)
            if until is None or reached <= until.within:
                break
            seconds, done = (time.monotonic() - began) / (seeds - done) if self._trained > trained else seconds, seeds
            affordable = seeds + (start + 60 * until.minutes - time.monotonic()) / max(seconds, 1e-9)
            if (wanted := int(min(next_look(seeds), until.seeds, affordable))) <= seeds:
                break
            print(f"{study.name}: ±{reached:.1%} with {seeds} seeds, so it goes on to {wanted}", file=sys.stderr)
            study = study.with_seeds(wanted)
        table = as_plain_text([row[:-1] for row in cells_of(study, findings)])
        print(self._folder, table, *notes, "", sep="\n", flush=True)

    def _solved_tables(self) -> Optima:
        study, firsts = self._study, [runs[0] for runs in self._study.variants.values()]
        parts = {
            (suite_names(part.suite), part.limit)
            for run in firsts
            if run.env.is_tabular
            for part in (run.env, run.validation)
        }
        for suites, limit in parts:  # or each worker would build them all
            instances = [instance for suite in suites for instance in load_suite(suite, firsts[0].arithmetic)]
            build_tables([instances[place] for place in sampled(len(instances), limit)], self._workers)
        if not study.budget.tables:
            return {}
        listed = {(suite, one.name): one for suite, instances in self._suites.items() for one in instances}
        sizes = optimal_sizes(list(listed.values()), [SMALLEST, *map(goal_of, firsts)], self._workers)
        return {goal: dict(zip(listed, own.tolist(), strict=True)) for goal, own in sizes.items()}

    def _look(self, study: Study, optima: Optima) -> tuple[list[Finding], list[str]]:
        """Train and evaluate what these seeds lack, and write the report."""
        folders = run_folders(study.runs, self._runs)
        runs = {name: [RunFolder(folders[run_name(run)]) for run in own] for name, own in study.variants.items()}
        names = {
            label(name, seed): run.path.name for name in runs for seed, run in zip(study.seeds, runs[name], strict=True)
        }
        self._folder.mkdir(parents=True, exist_ok=True)
        replace_file(self._folder / RUNS_FILE, "".join(f"runs/{run}  {name}\n" for name, run in names.items()))
        settings = {folders[run_name(run)]: run for run in study.runs}
        with (board := Board(study, runs, self._folder)).following():
            self._train(settings)
        by_method: dict[str, list[Row]] = {}
        for row in self._evaluated({folder.name: _rule(run, folder) for folder, run in settings.items()}):
            by_method.setdefault(row.method, []).append(row)
        labels = {study.budget.baseline: study.budget.baseline} | names
        rows = [row._replace(method=name) for name, run in labels.items() for row in by_method[run]]
        write_rows(self._folder, rows := [row for row in rows if row[:2] in self._held_out])
        findings, curves = findings_of(study, rows, optima), {name: curves_of(own) for name, own in runs.items()}
        arithmetic = joined_arithmetics(row.arithmetic for row in rows)
        notes = [*legend_of(study), f"The arithmetic is {arithmetic}.", *self._notes]
        if errors := sum(row.verdict == "error" for row in rows):
            notes.append(f"There are {errors} rows of errors, each of which counts as unsolved.")
        if study.until:
            notes.append(_precision(widest(study, findings), study.until.within))
        board.add_results(findings, curves)
        write_report(study, findings, curves, notes, self._folder)
        return findings, notes

    def _train(self, runs: Mapping[Path, Settings]) -> None:
        waiting, failures = [run for run in runs.items() if not RunFolder(run[0]).finished], []
        with progress_bar("Training runs", len(waiting)) as advance:
            for (folder, _), failure in self._workers.run(_train, waiting):
                if failure:
                    failures.append(f"{folder}: {describe(failure) if isinstance(failure, Exception) else failure}")
                advance()
        if failures:
            raise InputError(f"{len(failures)} runs failed, and the others are kept. The first was {failures[0]}")
        self._trained += len(waiting)

    def _evaluated(self, methods: dict[str, str]) -> list[Row]:
        budget = self._study.budget
        methods = {budget.baseline: budget.baseline} | methods
        if not budget.tables:
            plan = Plan(self._suites, methods, None, budget.max_subproblems, budget.max_work)
            return run_plan(plan, self._runs / _evaluation_name(budget), self._workers, extend=True)
        known = {row.method for row in self._rows}
        new = {name: rule for name, rule in methods.items() if name not in known}
        self._rows += rows_on_tables(self._suites, new, budget.max_subproblems or 0, self._workers)
        return self._rows


def _precision(widest: Comparison, wanted: float) -> str:
    if widest.width == math.inf:
        return f"It misses ±{wanted:.1%}, as too few instances were solved. It needs more of them, or a higher cap."
    outcome = "misses" if widest.width > wanted else "meets"
    line = f"The widest interval is ±{widest.width:.1%}, which {outcome} ±{wanted:.1%}."
    if widest.least_width > wanted:
        line += f" With any number of seeds about ±{widest.least_width:.1%} would remain, so it needs more instances."
    return line


def _evaluation_name(budget: Budget) -> str:
    return f"evaluation-{short_digest(repr((budget, VERIFIER_VERSION)).encode())}"


def _rule(settings: Settings, folder: Path) -> str:
    """A policy file names no code, so the run's own goes with it."""
    own = {"features": settings.env.own_features, "heuristic": settings.env.heuristic}
    return str(folder.absolute()) + "".join(f":{kind}={name}" for kind, name in own.items() if name)


def _train(run: tuple[Path, Settings]) -> str | None:
    from rsb_agents.training import train  # only the workers need torch

    try:
        train(run[1], run[0], resume=True, workers=1, listed=False)
    except Exception as error:  # as text, because an error need not survive the way between processes
        return describe(error)
    return None
