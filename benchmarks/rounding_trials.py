"""Any number of the trials in tests/rounding, which look for a proof that onnxruntime contradicts.

It fails if a threshold that a run reaches is `unsat`, or if too few are once they have been moved out.
"""

import argparse
import json
import sys
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from rounding.trials import LEAST_PROVED, Trial, run_trial, share_proved

PROGRESS_EVERY, MOST_LISTED = 500, 40


def attempt(seed: int, arithmetic: str) -> Any:
    try:
        return run_trial(seed, arithmetic)
    except Exception as error:  # one crash should not end a long run
        return Trial(seed, "-", [], "crashed", None, repr(error))


def restored(checkpoint: Path, arithmetic: str) -> dict[int, Any]:
    """The trials that an earlier run finished. The file loses its last line if that was cut short."""
    if not checkpoint.exists():
        return {}
    with checkpoint.open("rb+") as file:
        whole = file.read().rpartition(b"\n")
        file.truncate(len(whole[0] + whole[1]))
    rows = map(json.loads, whole[0].splitlines())
    return {row["seed"]: Trial(**row) for row in rows if row.pop("arithmetic") == arithmetic}


def counts(verdicts: Any) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in sorted(Counter(verdicts).items())) or "-"


def print_table(trials: list[Any]) -> None:
    print("| Type | Trials | At the extreme | Moved out | Not finite |\n|---|---|---|---|---|")
    for name in [*sorted({trial.type for trial in trials}), "all"]:
        own = [trial for trial in trials if name in (trial.type, "all")]
        at_extreme = counts(trial.at_extreme for trial in own if not trial.is_not_finite)
        moved = counts(trial.moved for trial in own if trial.moved)
        not_finite = counts(trial.at_extreme for trial in own if trial.is_not_finite)
        print(f"| {name} | {len(own)} | {at_extreme} | {moved} | {not_finite} |")


def print_seeds(title: str, trials: list[Any]) -> None:
    print(f"\n{title}: {len(trials)}")
    for trial in trials[:MOST_LISTED]:
        verdicts = f"{trial.at_extreme}, {trial.moved or '-'}"
        print(f"  {trial.seed} {trial.type} [{'; '.join(trial.steps)}] {verdicts} {trial.note or ''}".rstrip())
    if rest := trials[MOST_LISTED:]:
        print("  and", *(trial.seed for trial in rest))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--arithmetic", choices=["rounded", "exact"], default="rounded", help="exact has no allowance")
    parser.add_argument("--checkpoint", type=Path, help="a file that takes each trial, and from which a run goes on")
    parser.add_argument("--unproved", action="store_true", help="also list the refused and those that stay unproved")
    options = parser.parse_args()
    done = restored(options.checkpoint, options.arithmetic) if options.checkpoint else {}
    seeds, start = range(options.first, options.first + options.count), time.perf_counter()
    for place, seed in enumerate((seed for seed in seeds if seed not in done), 1):
        done[seed] = attempt(seed, options.arithmetic)
        if options.checkpoint:
            with options.checkpoint.open("a") as file:
                print(json.dumps(asdict(done[seed]) | {"arithmetic": options.arithmetic}), file=file)
        if place % PROGRESS_EVERY == 0:
            print(f"seed {seed}, {(time.perf_counter() - start) / place:.3f} s each", file=sys.stderr)

    trials = [done[seed] for seed in seeds]
    print_table(trials)
    if options.unproved:
        print_seeds("Refused", [trial for trial in trials if trial.at_extreme == "refused"])
        print_seeds("Unproved when moved out", [trial for trial in trials if trial.moved not in (None, "unsat")])
    print_seeds("Failing", failing := [trial for trial in trials if trial.is_wrong or trial.at_extreme == "crashed"])
    print(f"\nProved when moved out: {share_proved(trials):.1%}, of at least {LEAST_PROVED:.0%}")
    sys.exit(bool(failing) or share_proved(trials) < LEAST_PROVED)


if __name__ == "__main__":
    main()
