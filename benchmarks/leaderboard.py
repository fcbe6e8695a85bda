"""Make the benchmark's shipped results, and from them the leaderboard of the docs."""

import argparse
import re
import shutil
import sys
from pathlib import Path
from statistics import median
from typing import Any

from baselines import BASELINES

import rsb_agents
from rsb import VERIFIER_VERSION
from rsb.instances import load_suite
from rsb.instances.drawn import DRAWN_DIRECTORY
from rsb.instances.families.suites import RECIPES, make_suite, slots
from rsb.jobs import open_workers
from rsb_agents.evaluation import PROTOCOLS, Row, as_markdown, profiles, write_rows
from rsb_agents.evaluation.benchmark import Leaderboard, leaderboard_of

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/reference/benchmark.md"
PROTOCOL = PROTOCOLS["v1"]
NAMED = ("schedule", "learned", "fsb", "upb", "rsb")
TRAINED = tuple(BASELINES)
_TABLE = re.compile(r"(?<=<!-- leaderboard -->\n).*(?=<!-- /leaderboard -->)", re.DOTALL)


def rows_of(agents: dict[str, Any], suite: str | Path, out: Path, flags: argparse.Namespace) -> list[Row]:
    how: Any = {"out": out, "workers": flags.workers, "overwrite": not flags.resume}
    how |= {"max_work": PROTOCOL.max_work, "arithmetic": PROTOCOL.arithmetic, "certify": flags.certify}
    return [
        row.within(PROTOCOL.max_work) for row in rsb_agents.evaluate(agents, suites=suite, baselines=(), **how).rows
    ]


def measure(flags: argparse.Namespace) -> None:
    agents = {name: name for name in flags.methods if name not in TRAINED}
    if agents.pop("learned", None):
        agents |= {f"learned#{seed}": name for seed, name in enumerate(["learned", *flags.learned_seeds])}
    for name in (name for name in flags.methods if name in TRAINED):
        agents |= {f"{name}#{seed}": str(flags.runs / f"{name}-{seed}") for seed in range(flags.seeds)}
    rows = rows_of(agents, PROTOCOL.suite, flags.out / "+".join(flags.methods), flags)
    if errors := [row for row in rows if row.error]:
        sys.exit(f"{len(errors)} errors, such as {errors[0]}")
    current = [row for row in PROTOCOL.shipped_rows() if row.verifier_version == VERIFIER_VERSION]
    kept = [row for row in current if row.method.partition("#")[0] not in flags.methods]
    write_rows(PROTOCOL.folder, [*kept, *rows])


def shipped() -> Leaderboard:
    return leaderboard_of(PROTOCOL, f"Benchmark {PROTOCOL.name}", [], PROTOCOL.shipped_rows())


def page_table(leaderboard: Leaderboard) -> str:
    return "\n" + as_markdown([[row[0], *row[2:]] for row in leaderboard.cells()]) + "\n"


def publish(flags: argparse.Namespace) -> None:
    leaderboard = shipped()
    PAGE.write_text(_TABLE.sub(lambda _: page_table(leaderboard), PAGE.read_text()))
    profiles(leaderboard).savefig(ROOT / "docs/reference/profiles.png", dpi=100)
    rows = [row for row in PROTOCOL.shipped_rows() if row.method == PROTOCOL.baseline]
    timeout = load_suite(PROTOCOL.suite)[0].timeout
    solved = sum(row.is_decided and row.seconds <= timeout for row in rows)
    search, whole = median(row.branching_seconds for row in rows), median(row.seconds for row in rows)
    print(f"{PROTOCOL.baseline} solves {solved} of {len(rows)} in {timeout} s; medians {search:.2f} of {whole:.2f} s")
    for tier in "1", "2", "3", "sat":
        own = [row for row in rows if row.instance.split("/")[1] == tier]
        print(f"tier {tier}: median search work {median(row.work or 0 for row in own):.2g}")


def check_order(flags: argparse.Namespace) -> None:
    """The same networks, with the difficulty set by the other reference."""
    folder = flags.out / "other-reference"
    if not (suite := folder / f"{PROTOCOL.suite}.npz").exists():
        shutil.copytree(DRAWN_DIRECTORY, folder, ignore=shutil.ignore_patterns("*.npz"), dirs_exist_ok=True)
        wanted = [slot for slot in slots(RECIPES[PROTOCOL.suite]) if slot[1] != "sat"][: flags.limit]
        with open_workers(flags.workers) as workers:
            make_suite(PROTOCOL.suite, wanted, folder.absolute(), "splitting", workers.map)
    rows = rows_of({name: name for name in flags.methods}, suite, folder / "evaluation", flags)
    print(leaderboard_of(PROTOCOL, "Under the reference that only splits", rows, []))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=(steps := {"measure": measure, "publish": publish, "order": check_order}))
    parser.add_argument("--methods", nargs="+", help="default: all, or for the order those that need no training")
    parser.add_argument("--seeds", type=int, default=3, help="of each method of baselines.py")
    parser.add_argument("--runs", type=Path, default=Path("runs/baselines"), help="where that script left them")
    parser.add_argument("--learned-seeds", nargs="*", default=[], help="run folders of further seeds of `learned`")
    parser.add_argument("--limit", type=int, default=60, help="instances under the other reference")
    parser.add_argument("--out", type=Path, default=Path("runs/leaderboard"))
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--certify", action="store_true", help="as evaluate.py does")
    parser.add_argument("--resume", action="store_true", help="keep the rows that --out holds")
    flags = parser.parse_args()
    flags.methods = flags.methods or (NAMED if flags.step == "order" else NAMED + TRAINED)
    steps[flags.step](flags)


if __name__ == "__main__":
    main()
