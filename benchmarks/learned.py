"""The learned strategy beside the schedule, in work and in time, on `hard` and on public networks.

The rows of `hard` are those that `leaderboard.py measure` shipped. The public instances run here, under the same cap.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from hard import PUBLISHED, published_instances

import rsb_agents
from rsb.instances import load_suite
from rsb_agents.evaluation import PROTOCOLS, Row
from rsb_agents.evaluation.ratios import paired_ratio

PROTOCOL = PROTOCOLS["v1"]
PUBLIC = ("vnncomp2024/safenlp", "vnncomp/mnistfc", "vnncomp/oval21")


def table_of(rows: Sequence[Row]) -> pd.DataFrame:
    """A row for each instance that some method searched and some method solved. An unsolved run is charged the cap."""
    frame = pd.DataFrame(rows)
    frame["verdict"] = [row.found for row in rows]  # this cap is on the search alone, as for the public instances
    frame["solved"] = frame.verdict.isin(["sat", "unsat"])
    frame["work"] = frame.work.where(frame.solved, PROTOCOL.max_work)
    frame["whole_work"] = frame.work + frame.root_work
    table = frame.pivot(index=["suite", "instance"], columns="method")
    return table[table.solved.any(axis=1) & (table.work > 0).any(axis=1)]


def line(name: str, table: pd.DataFrame, seeds: list[str]) -> str:
    costs = [
        (table[cost][seeds].to_numpy(float).T, table[cost][PROTOCOL.baseline].to_numpy(float))
        for cost in ("whole_work", "seconds")
    ]
    solved = ", ".join(str(table.solved[seed].sum()) for seed in seeds)
    tail = np.percentile(np.divide(*costs[0]), 95)
    cells = name, len(table), f"{solved} against {table.solved[PROTOCOL.baseline].sum()}"
    return f"| {' | '.join(map(str, (*cells, *(paired_ratio(*pair) for pair in costs))))} | {tail:.2f} |"


def report(rows: Sequence[Row], family_of: str) -> None:
    table = table_of(rows)
    seeds = [method for method in table.solved if method != PROTOCOL.baseline]
    is_false = (table.verdict == "sat").any(axis=1)
    families = table.index.get_level_values(family_of).str.partition("-").get_level_values(0)
    parts = {"All": table, "True properties": table[~is_false], "False properties": table[is_false]}
    print("| Instances | Count | Solved | Whole work | Whole time | 95th percentile |")
    for name, part in (parts | {f"`{name}`": table[families == name] for name in families.unique()}).items():
        if len(part):
            print(line(name, part, seeds))
    for seed in seeds:
        print(line(seed, table, [seed]))
    seconds = pd.DataFrame(rows).groupby("method").seconds.sum()
    print("Seconds on all instances:", seconds.round().to_dict(), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of public benchmarks; without it only `hard` is shown")
    parser.add_argument("--seeds", nargs="*", default=[], help="run folders of further seeds")
    parser.add_argument("--images", type=int, default=200, help="the first so many of each published network")
    parser.add_argument("--out", type=Path, default=Path("runs/learned-public"))
    parser.add_argument("--workers", type=int, default=2)
    flags = parser.parse_args()
    wanted = PROTOCOL.baseline, "learned"
    report([row for row in PROTOCOL.shipped_rows() if row.method.partition("#")[0] in wanted], "instance")
    if flags.data:
        suites = {Path(name).name: load_suite(flags.data / name) for name in PUBLIC}
        suites |= {name: published_instances(flags.data, name)[: flags.images] for name in PUBLISHED}
        agents = {f"learned#{seed}": f"{name}:guard=on" for seed, name in enumerate(["learned", *flags.seeds])}
        how = {"max_work": PROTOCOL.max_work, "out": flags.out, "workers": flags.workers, "arithmetic": "exact"}
        report(rsb_agents.evaluate(agents, suites=suites, baselines=PROTOCOL.baseline, **how).rows, "suite")


if __name__ == "__main__":
    main()
