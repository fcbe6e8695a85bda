"""The learned strategy beside the schedule, in time and in work, under the benchmark's cap.

Every instance counts that the first attack and the cheapest root leave open. One that neither solves counts as a tie.
The rows of `hard` are those that `leaderboard.py measure` shipped. The public instances run here.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from hard import PUBLISHED, published_instances

import rsb_agents
from rsb.instances import load_suite
from rsb_agents.evaluation import PROTOCOLS, Row, read_rows
from rsb_agents.evaluation.ratios import paired_ratio

PROTOCOL = PROTOCOLS["v1"]
_OF_2021 = "acasxu", "mnistfc", "eran", "oval21"
PUBLIC = "vnncomp2024/safenlp", "vnncomp2024/sat_relu", *(f"vnncomp/{one}" for one in _OF_2021)
COSTS = "seconds", "whole_work"


def table_of(rows: Sequence[Row]) -> pd.DataFrame:
    """An unsolved run is charged the cap, and no less time than any run that solved the instance."""
    frame = pd.DataFrame(rows)
    frame["verdict"] = [row.found for row in rows]  # this cap is on the search alone, as for the public instances
    frame["solved"] = frame.verdict.isin(["sat", "unsat"])
    frame["whole_work"] = frame.work.where(frame.solved, PROTOCOL.max_work) + frame.root_work
    instances = [frame.suite, frame.instance]
    for cost in COSTS:
        of_solvers = frame[cost].where(frame.solved).groupby(instances).transform("max")
        frame[cost] = frame[cost].where(frame.solved, np.maximum(frame[cost], of_solvers)).fillna(1.0)
    table = frame.pivot(index=["suite", "instance"], columns="method")
    return table[table.work[PROTOCOL.baseline] > 0]


def ratios_of(table: pd.DataFrame, cost: str, seeds: list[str]) -> np.ndarray:
    """[seeds, instances]."""
    return table[cost][seeds].to_numpy(float).T / table[cost][PROTOCOL.baseline].to_numpy(float)


def line(name: str, table: pd.DataFrame, seeds: list[str]) -> str:
    solved, ratios = (
        ", ".join(str(table.solved[seed].sum()) for seed in seeds),
        [ratios_of(table, cost, seeds) for cost in COSTS],
    )
    cells = name, len(table), f"{solved} against {table.solved[PROTOCOL.baseline].sum()}"
    means = (paired_ratio(one, np.ones(len(table))) for one in ratios)
    return f"| {' | '.join(map(str, (*cells, *means)))} | {np.percentile(ratios[0], 95):.2f} |"


def report(rows: Sequence[Row], family_of: str) -> None:
    table = table_of(rows)
    seeds = [method for method in table.solved if method != PROTOCOL.baseline]
    is_false = (table.verdict == "sat").any(axis=1)
    families = table.index.get_level_values(family_of).str.partition("-").get_level_values(0)
    parts = {f"`{name}`": table[families == name] for name in families.unique()}
    print("| Instances | Count | Solved | Whole time | Whole work | 95th percentile of the time |")
    for name, part in (
        parts | {"True properties": table[~is_false], "False properties": table[is_false], "All": table}
    ).items():
        if len(part):
            print(line(name, part, seeds))
    for seed in seeds[: len(seeds) * (len(seeds) > 1)]:
        print(line(seed, table, [seed]))
    for cost in COSTS:
        logs = [np.log(ratios_of(part, cost, seeds)).mean() for part in parts.values()]
        print(f"With equal weight for each of the {len(parts)}, {cost}: {np.exp(np.mean(logs)):.2f}")
    seconds = pd.DataFrame(rows).groupby("method").seconds.sum()
    print("Seconds on all instances:", seconds.round().to_dict(), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of public benchmarks; without it only `hard` is shown")
    parser.add_argument("--seeds", nargs="*", default=[], help="run folders of further seeds")
    parser.add_argument("--tuned", type=Path, nargs="*", default=[], help="folders of rsb-finetune to report too")
    parser.add_argument("--images", type=int, default=100, help="the first so many of each published network")
    parser.add_argument("--out", type=Path, default=Path("runs/learned-public"))
    parser.add_argument("--workers", type=int, default=2)
    flags = parser.parse_args()
    wanted = PROTOCOL.baseline, "learned"
    report([row for row in PROTOCOL.shipped_rows() if row.method.partition("#")[0] in wanted], "instance")
    for folder in flags.tuned:
        table = table_of(read_rows(folder / "evaluation"))
        print(*(line(f"{folder.name}, {method}", table, [method]) for method in ("shipped", "tuned")), sep="\n")
    if flags.data:
        suites = {Path(name).name: load_suite(flags.data / name) for name in PUBLIC}
        suites |= {name: published_instances(flags.data, name)[: flags.images] for name in PUBLISHED}
        agents = {f"learned#{seed}": name for seed, name in enumerate(["learned", *flags.seeds])}
        how = {"max_work": PROTOCOL.max_work, "out": flags.out, "workers": flags.workers, "arithmetic": "exact"}
        report(rsb_agents.evaluate(agents, suites=suites, baselines=PROTOCOL.baseline, **how).rows, "suite")


if __name__ == "__main__":
    main()
