"""A method's whole time over its time in another checkout, in exact arithmetic."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from beside_peer import ONE_THREAD

SEARCHED = 0.05  # seconds in the other checkout; a shorter run is mostly the reading of its files


def evaluated(checkouts: dict[str, Path], suites: list[str], flags: argparse.Namespace) -> pd.DataFrame:
    """They run at once, each on one core, so that both meet the same noise. A rerun goes on where it stopped."""
    runs, out = [], flags.out.absolute()
    for name, checkout in checkouts.items():
        command = [sys.executable, "evaluate.py", "--suites", *suites, "--methods", flags.method, "--workers", "1"]
        command += ["--limit", str(flags.limit), "--timeout", str(flags.timeout), "--out", str(out / name)]
        if (checkout / "rsb/formats/arithmetic.py").exists():  # one that has no choice is exact
            command += ["--arithmetic", "exact"]
        environment = os.environ | ONE_THREAD | {"PYTHONPATH": f"{checkout}{os.pathsep}{checkout / 'agents'}"}
        runs.append(subprocess.Popen(command, cwd=checkout, env=environment, stdout=subprocess.DEVNULL))
    if any([run.wait() for run in runs]):
        sys.exit("an evaluation failed")
    rows = {name: pd.read_csv(out / name / "results.csv", index_col=["suite", "instance"]) for name in checkouts}
    return pd.concat(rows, axis=1).swaplevel(axis=1)


def line(name: str, table: pd.DataFrame, timeout: float) -> str:
    is_solved = table.verdict.isin(["sat", "unsat"])
    seconds = table.seconds[is_solved.any(axis=1)].clip(upper=timeout)
    logs = np.log(seconds.ours / seconds.other)
    longer = logs[seconds.other >= SEARCHED]
    cells = (
        name, f"{is_solved.ours.sum()} against {is_solved.other.sum()} of {len(table)}", f"{np.exp(logs.mean()):.2f}",
        f"{np.exp(longer.mean()):.2f} ({len(longer)})", f"{seconds.ours.sum() / seconds.other.sum():.2f}",
    )  # fmt: skip
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="a checkout of another commit")
    parser.add_argument("suites", nargs="+")
    parser.add_argument("--method", default="schedule")
    parser.add_argument("--limit", type=int, default=1000)
    parser.add_argument("--timeout", type=float, default=4)
    parser.add_argument("--out", type=Path, default=Path("runs/beside"))
    flags = parser.parse_args()
    suites = [os.path.abspath(suite) if os.path.exists(suite) else suite for suite in flags.suites]
    table = evaluated({"ours": Path(__file__).parents[1], "other": flags.other.absolute()}, suites, flags)
    for instance, verdicts in table.verdict.iterrows():
        if {"sat", "unsat"} <= set(verdicts) or "error" in set(verdicts):
            sys.exit(f"{instance}: the verdicts are {set(verdicts)}")
    families = [name.partition("-")[0] if suite.startswith("hard") else suite for suite, name in table.index]
    print(f"| Instances | Solved | Geometric mean | Of those over {SEARCHED} s | Sum |")
    for name, own in [("All", table), *table.groupby(np.array(families))]:
        print(line(name, own, flags.timeout))


if __name__ == "__main__":
    main()
