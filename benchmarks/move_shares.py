"""What the schedule and the learned strategy spend their work on, in each family of a hard suite."""

import argparse
from collections import Counter, defaultdict
from contextlib import suppress

import rsb
from rsb.search import Budget, Outcome, Search, Strategy, Subproblem
from rsb.support import OutOfTime
from rsb_env import RootCache

KINDS = (rsb.Split, rsb.Tighten, rsb.Cut, rsb.Optimise, rsb.Rebound, rsb.Attack)


def outcomes_of(roots: list[Subproblem], strategy: Strategy, cap: float) -> list[tuple[rsb.Move, int]]:
    search, made = Search(roots, budget := Budget(max_work=cap)), []

    def note(outcome: Outcome) -> None:
        made.append((outcome.move, outcome.work))

    search.watchers = (note,)
    with suppress(OutOfTime), budget.counting():
        search.run(strategy)
    return made


def row(searches: list[list[tuple[rsb.Move, int]]]) -> str:
    """Each instance weighs alike."""
    shares = Counter[type]()
    for made in searches:
        whole = sum(work for _, work in made)
        for move, work in made:
            shares[type(move)] += 100 * work / whole / len(searches)  # type: ignore[assignment]
    steps = [move.iterations for made in searches for move, _ in made if type(move) is rsb.Tighten]
    return " | ".join([*(f"{shares[kind]:.0f}" for kind in KINDS), f"{sum(steps) / len(steps):.1f}" if steps else ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", default="hard-validation")
    parser.add_argument("--max-work", type=float, default=5e9)
    flags = parser.parse_args()
    cache, searches = RootCache(flags.suite, splitting="moves"), defaultdict(list)
    for index, instance in enumerate(cache.instances):
        roots = [root for root in cache.roots(index) if root.problem.splits == "neurons"]
        for name in ("schedule", "learned") if roots else ():
            made = outcomes_of(roots, rsb.strategy_named(name), flags.max_work)
            searches[instance.name.partition("-")[0], name].append(made)
    print(f"| Family | Strategy | {' | '.join(kind.__name__ for kind in KINDS)} | Steps of a tightening |")
    for (family, name), own in searches.items():
        print(f"| `{family}` | `{name}` | {row(own)} |")


if __name__ == "__main__":
    main()
