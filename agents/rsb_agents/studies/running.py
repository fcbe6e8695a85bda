"""Training what a set of studies needs, evaluating it, and writing each study's table and plot."""

from collections.abc import Sequence
from pathlib import Path

from rsb import VERIFIER_VERSION, load_kernels
from rsb.jobs import Workers
from rsb.strategies import SCHEDULE
from rsb.support import InputError, describe, locked, one_line, progress_bar, replace_file
from rsb_agents.evaluation import (
    BASELINE,
    Plan,
    Row,
    as_markdown,
    as_plain_text,
    cells,
    discard_results,
    named_suites,
    run_plan,
    summarise,
    write_rows,
)
from rsb_agents.settings import Settings
from rsb_agents.training import RunFolder

from .folders import PLOT_FILE, RUNS_FILE, TABLE_FILE, claim_report_folder, run_folders
from .plot import plot_ratios
from .study import Budget, Study, run_name, short_digest


def run_studies(studies: Sequence[Study], out: Path, workers: Workers, overwrite: bool = False) -> None:
    """Finished runs and rows in `out` are kept, so the same call goes on where an earlier one stopped."""
    budgets = dict.fromkeys(study.budget for study in studies)
    suites = {budget: named_suites(budget.suites, budget.limit, budget.arithmetic) for budget in budgets}
    placed = list(zip(studies, run_folders(list(map(_runs_of, studies)), out / "runs"), strict=True))
    evaluations = {budget: out / "runs" / _evaluation_name(budget) for budget in suites}
    for study in studies:
        claim_report_folder(out / study.name, overwrite)
    if overwrite:  # all at the start, so that an interrupted call can go on
        for folder in _by_folder(placed):
            with locked(folder):
                RunFolder(folder).clear()
        for folder in evaluations.values():
            discard_results(folder)
    labels = {
        folders[run_name(run)]: name
        for study, folders in reversed(placed)
        for name, runs in study.variants.items()
        for run in runs
    }
    _train_all([(folder, run, labels[folder]) for folder, run in _by_folder(placed).items()], workers)
    for budget in suites:
        own = [(study, folders) for study, folders in placed if study.budget == budget]
        methods = {folder.name: _rule(run, folder) for folder, run in _by_folder(own).items()}
        baseline = _baseline_under(budget)
        plan = Plan(suites[budget], {baseline: baseline} | methods, None, budget.max_subproblems, budget.max_work)
        rows = run_plan(plan, evaluations[budget], workers, extend=True)
        for study, folders in own:
            _report(study, rows, folders, out / study.name)


def _evaluation_name(budget: Budget) -> str:
    return f"evaluation-{short_digest(repr((budget, VERIFIER_VERSION)).encode())}"


def _baseline_under(budget: Budget) -> str:
    return SCHEDULE if budget.max_work else BASELINE


def _runs_of(study: Study) -> list[Settings]:
    return [settings for seeds in study.variants.values() for settings in seeds]


def _by_folder(placed: Sequence[tuple[Study, dict[str, Path]]]) -> dict[Path, Settings]:
    return {folders[run_name(run)]: run for study, folders in placed for run in _runs_of(study)}


def _rule(settings: Settings, folder: Path) -> str:
    """A policy file names no code, so the run's own goes with it."""
    own = {"features": settings.env.own_features, "heuristic": settings.env.heuristic}
    return str(folder.absolute()) + "".join(f":{kind}={name}" for kind, name in own.items() if name)


def _train_all(runs: list[tuple[Path, Settings, str]], workers: Workers) -> None:
    waiting, failures = [run for run in runs if not RunFolder(run[0]).finished], []
    load_kernels()
    with progress_bar("Training runs", len(waiting)) as advance:
        for (folder, *_), failure in workers.run(_train, waiting):
            if failure:
                failures.append(f"{folder}: {describe(failure) if isinstance(failure, Exception) else failure}")
            advance()
    if failures:
        raise InputError(f"{len(failures)} runs failed, and the others are kept. The first was {failures[0]}")


def _train(run: tuple[Path, Settings, str]) -> str | None:
    from rsb_agents.training import train  # only the workers need torch

    try:
        train(run[1], run[0], resume=True, workers=1, label=run[2])
    except Exception as error:  # as text, because an error need not survive the way between processes
        return describe(error)
    return None


def _report(study: Study, all_rows: list[Row], folders: dict[str, Path], folder: Path) -> None:
    groups = {
        name: {f"{name}, seed {run.seed}": folders[run_name(run)].name for run in runs}
        for name, runs in study.variants.items()
    }
    baseline = _baseline_under(budget := study.budget)
    labels = {baseline: baseline} | {label: run for group in groups.values() for label, run in group.items()}
    rows = [row._replace(method=label) for label, run in labels.items() for row in all_rows if row.method == run]
    seeds, first = {name: list(group) for name, group in groups.items()}, next(iter(groups))
    lines, paired = (
        summarise(rows, budget.max_subproblems, seeds, base, budget.max_work) for base in (baseline, first)
    )
    measure, ratio = ("whole work", "whole_work_ratio") if budget.max_work else ("subproblems", "subproblem_ratio")
    against_first = [f"{measure} / {one_line(first)}", *(str(getattr(line, ratio)) for line in paired)]
    table = [[*row, cell] for row, cell in zip(cells(lines, baseline), against_first, strict=True)]
    folder.mkdir(parents=True, exist_ok=True)
    replace_file(folder / RUNS_FILE, "".join(f"runs/{run}  {label}\n" for label, run in list(labels.items())[1:]))
    write_rows(folder, rows)
    replace_file(folder / TABLE_FILE, as_markdown(table))
    plot_ratios(study.name, lines, folder / PLOT_FILE, by_work=bool(budget.max_work))
    errors = sum(row.verdict == "error" for row in rows)
    print(f"{folder}{f', with {errors} rows of errors' if errors else ''}\n{as_plain_text(table)}\n")
