"""What the default settings solve in each category of a folder of VNN-COMP benchmarks, on one core.

Each category is a folder with an `expected.csv`. Instances whose verdict is open there are only imported.
"""

import argparse
from pathlib import Path
from typing import get_args

import pandas as pd

import rsb
from rsb.formats import Arithmetic
from rsb.formats.onnx import read_network
from rsb.warm_up import load_kernels

SOLVED = ("sat", "unsat")


def measured(category: Path, strategy: str, timeout: float, arithmetic: Arithmetic) -> pd.DataFrame:
    listed = pd.read_csv(category / "expected.csv")
    for network in listed.network[~listed.verdict.isin(SOLVED)].unique():
        read_network(category / network, arithmetic=arithmetic)  # a refusal ends the run
    rows = []
    for one in listed[listed.verdict.isin(SOLVED)].itertuples():
        files = category / one.network, category / one.specification
        result = rsb.verify(*files, timeout=timeout, strategy=strategy, arithmetic=arithmetic)
        rows.append((one.specification, one.verdict, result.verdict, result.seconds, result.branching_seconds))
        print("#", category.name, strategy, *rows[-1], flush=True)
    return pd.DataFrame(rows, columns=["specification", "expected", "verdict", "seconds", "search_seconds"])


def line(name: str, strategy: str, rows: pd.DataFrame) -> str:
    solved = rows[rows.verdict.isin(SOLVED)]
    wrong, seconds = (solved.verdict != solved.expected).sum(), solved.seconds
    cells = (
        len(rows),
        len(solved),
        wrong,
        f"{seconds.median():.2g}",
        f"{seconds.max():.2g}",
        f"{rows.seconds.sum():.1f}",
    )
    return f"| `{name}` | `{strategy}` | {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("categories", nargs="+", type=Path)
    parser.add_argument("--strategies", nargs="+", default=["learned"])
    parser.add_argument("--timeout", type=float, default=60)
    parser.add_argument("--arithmetic", choices=get_args(Arithmetic), default="rounded")
    flags = parser.parse_args()
    load_kernels()
    lines = [
        line(category.name, strategy, measured(category, strategy, flags.timeout, flags.arithmetic))
        for category in flags.categories
        for strategy in flags.strategies
    ]
    print(f"In {flags.arithmetic} arithmetic:")
    print("| Category | Strategy | Known | Solved | Wrong | Median s | Longest s | All s |", *lines, sep="\n")


if __name__ == "__main__":
    main()
