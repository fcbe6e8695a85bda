"""What the default arithmetic costs: the proofs that it keeps of those that `exact` finds, and its time on them."""

import argparse
import csv
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from hard import PUBLISHED, published_instances

import rsb
from rsb.attack import Landscape
from rsb.attack.strategy import explore
from rsb.formats import Network, Property, Witness, cases_of
from rsb.formats.queries import read_query
from rsb.search import Rules, cheap_rounds, roots_of
from rsb.search.close_calls import charge_for_rounding
from rsb.support import NEVER

Question = Callable[..., rsb.Result]
Load = Callable[[], tuple[Network, Property]]
Row = dict[str, Any]


def questions(data: Path, images: int) -> Iterator[tuple[str, str, Question, Load]]:
    """All but those that are known to have a counterexample."""
    for listing in sorted(data.glob("vnncomp*/*/expected.csv")):
        with listing.open() as file:
            rows = [row for row in csv.DictReader(file) if row["verdict"] != "sat"]
        for row in rows:
            files = listing.parent / row["network"], listing.parent / row["specification"]
            yield (
                listing.parent.name,
                "/".join(file.name for file in files),
                partial(rsb.verify, *files),
                partial(loaded, *files),
            )
    for name in PUBLISHED:
        for box in published_instances(data, name)[:images]:
            yield name, box.name, partial(rsb.verify_box, box.network, box.lower, box.upper, box.unsafe), box.load


def loaded(network: Path, specification: Path) -> tuple[Network, Property]:
    query = read_query(network, specification)
    return query.network, query.prop


def near_miss(network: Network, prop: Property) -> str:
    """Of a proof that ran into the cap. The true margin may be smaller than any that an attack finds."""
    for case in cases_of(network, prop):
        if not isinstance(roots := roots_of(case, cheap_rounds, rules=Rules(attacks=False)), Witness) and roots:
            rounds = explore(Landscape(case, case.region.goals, NEVER, None), np.random.default_rng(0), 2)
            margin, allowance = min(found.loss.min() for found in rounds), charge_for_rounding(roots[0])
            return f"An attack finds a margin of {margin:.2g}, and the root's allowance is {allowance:.2g}."
    return ""


def measured(question: Question, arithmetic: str, flags: argparse.Namespace) -> Row:
    start = time.process_time()
    result = question(arithmetic=arithmetic, max_work=flags.max_work, timeout=flags.timeout)
    seconds = time.process_time() - start
    return {"verdict": result.verdict, "seconds": seconds, "work": result.work, "reason": result.reason}


def summary(rows: list[Row]) -> str:
    proofs = [row for row in rows if row["exact"]["verdict"] == "unsat"]
    parts = []
    for kind, own in ("searched", [row for row in proofs if row["exact"]["work"]]), ("all", proofs):
        kept = [row for row in own if row["rounded"]["verdict"] == "unsat"]
        exact, rounded = (sum(row[side]["seconds"] for row in kept) for side in ("exact", "rounded"))
        parts.append(f"{kind}: {len(kept)} of {len(own)} kept" + (f", time {rounded / exact:.2f}" if kept else ""))
    return "; ".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with vnncomp*/ and published/")
    parser.add_argument("--suites", nargs="+", help="default: all")
    parser.add_argument("--images", type=int, default=40, help="for each of the published CNNs")
    parser.add_argument("--max-work", type=float, default=5e10)
    parser.add_argument("--timeout", type=float, default=60, help="seconds, as the cap on work leaves out the root")
    parser.add_argument("--out", type=Path, default=Path("runs/arithmetic.jsonl"), help="a rerun goes on from it")
    flags = parser.parse_args()
    flags.out.parent.mkdir(parents=True, exist_ok=True)
    flags.out.touch()
    rows = [json.loads(line) for line in flags.out.read_text().splitlines()]
    done = {(row["suite"], row["instance"]) for row in rows}
    rsb.load_kernels()
    for suite, instance, question, load in questions(flags.data, flags.images):
        if (suite, instance) not in done and suite in (flags.suites or [suite]):
            row: Row = {"suite": suite, "instance": instance, "exact": measured(question, "exact", flags)}
            if row["exact"]["verdict"] == "unsat":
                row["rounded"] = measured(question, "rounded", flags)
                if row["rounded"]["verdict"] == "timeout":
                    row["rounded"]["reason"] = near_miss(*load())
            rows.append(row)
            with flags.out.open("a") as file:
                print(json.dumps(row), file=file)
    suites = defaultdict(list)
    for row in rows:
        suites[row["suite"]].append(row)
        if (lost := row.get("rounded")) and lost["verdict"] != "unsat":
            print(f"lost: {row['suite']} {row['instance']}: {lost['verdict']}. {lost['reason'] or ''}")
    for suite, own in (*suites.items(), ("pooled", rows)):
        print(f"{suite}: {summary(own)}")


if __name__ == "__main__":
    main()
