"""How much a comparison depends on the seed that made the suites."""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean, stdev

from rsb.instances import RECIPES, load_suite, make_suite
from rsb.jobs import declare_workers, open_workers
from rsb_agents.evaluation import Line, Plan, named_methods, run_plan, summarise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=["upb", "fsb"], help="as in evaluate.py")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--size", type=int, default=20)
    parser.add_argument("--max-subproblems", type=int, default=2000)
    declare_workers(parser)
    parser.add_argument("--out", type=Path, default=Path("runs/suite-seeds"))
    flags = parser.parse_args()
    flags.out.mkdir(parents=True, exist_ok=True)
    methods, lines = named_methods(flags.methods, None), defaultdict[tuple[str, str], list[Line]](list)
    for seed in flags.seeds:
        suites = {}
        for suite in "fnn", "cnn", "sigmoid":
            if not (path := flags.out / f"{suite}-{flags.size}-{seed}.json").exists():
                make_suite(suite, replace(RECIPES[suite], size=flags.size), seed, path)
            suites[suite] = load_suite(path)
        plan = Plan(suites, methods, None, flags.max_subproblems)
        with open_workers(flags.workers, flags.ray) as workers:
            rows = run_plan(plan, flags.out / str(seed), workers)
        for line in summarise(rows, flags.max_subproblems):
            lines[line.suite, line.method].append(line)
    for (name, method), own in lines.items():
        solved, ratios = [line.solved for line in own], [line.subproblem_ratio.mean for line in own]
        print(
            f"{name} {method}: solved {mean(solved):.1f} ± {stdev(solved):.1f} of {own[0].instances}, "
            f"subproblems / fsb {mean(ratios):.2f} ± {stdev(ratios):.2f}"
        )


if __name__ == "__main__":
    main()
