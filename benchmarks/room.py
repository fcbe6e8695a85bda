"""How much a strategy could gain from each kind of decision, as rollouts show.

At each subproblem, every offered move of one kind is tried beside the strategy's own, and the strategy then finishes
the subtree. The move whose subtree cost least is made, and the same is done below it. The rollouts are not charged, and
they choose with hindsight, so no policy of the same moves can be expected to reach these figures.
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from statistics import geometric_mean

import rsb
from rsb.compiled import work_done
from rsb.search import FOR_ALL_GOALS, Budget, Move, Search, Strategy, Subproblem, past_the_opening, plain_split
from rsb.search.engine import MOST_IDLE_MOVES
from rsb.strategies.features import GATE_INPUTS, describe, move_of
from rsb.support import OutOfTime
from rsb_env import RootCache

MOVES = rsb.FeatureSettings(by_intercept=4, by_error=0, family="moves")
MENU = rsb.menu_named("v1").changed(gate=[[1, *[0] * (len(GATE_INPUTS) - 1), 1]])  # whose gate never closes
DECISIONS = {"split": (rsb.Split,), "tighten": (rsb.Tighten,), "cut": (rsb.Cut,), "optimise": (rsb.Optimise,)}


def rollout(subproblem: Subproblem, first: Move, strategy: Strategy, cap: float) -> float:
    """The work of the subtree, or infinity beyond the cap."""
    search = Search([subproblem], budget := Budget(max_work=cap))
    with suppress(OutOfTime), budget.counting():
        search.commit(search.probe(first))
        search.run(strategy)
    return search.work if search.verdict == "unsat" else math.inf


def rivals(subproblem: Subproblem, own: Move, kinds: tuple[type, ...]) -> list[Move]:
    """Other splits in place of a split; or else that kind of move, and a split in place of such a move."""
    described = describe(subproblem, MOVES, None, MENU)
    offered = [move_of(subproblem, code, MENU) for code in described.neurons[: described.count].tolist()]
    if kinds == (rsb.Split,):
        return [move for move in offered if type(move) is type(own) is rsb.Split and move != own]
    return [move for move in offered if isinstance(move, kinds)] + offered[:1] * isinstance(own, kinds)


def improved_work(root: Subproblem, strategy: Strategy, kinds: tuple[type, ...]) -> int:
    search = Search([root])
    while not search.finished:
        current, before = search.current, work_done()
        best = (strategy if current.idle < MOST_IDLE_MOVES else plain_split)(current)
        thinking = work_done() - before
        others = rivals(current, best, kinds)
        least = rollout(current, best, strategy, math.inf) if others else 0
        for move in others:
            if (work := rollout(current, move, strategy, least)) < least:
                best, least = move, work
        search.commit(search.probe(best, thinking))
    return search.work


def after_the_rebounds(root: Subproblem, strategy: Strategy, most: float) -> Subproblem:
    """Where the strategy's own search would start, unless its opening has spent that much before."""
    while most > 0 and root.needs_a_move and type(move := strategy(root)) in FOR_ALL_GOALS:
        if not (outcome := root.probe(move)).continues[0] and type(move) is rsb.Attempt:
            break
        root, most = outcome.children[0], most - outcome.work
    return past_the_opening(root)


def subtrees(cache: RootCache, strategy: Strategy, most: float) -> Iterator[tuple[str, Subproblem, int]]:
    """Of each instance, the largest subtree within `most` that the strategy finishes early in its search."""
    for index, instance in enumerate(cache.instances):
        roots = [after_the_rebounds(root, strategy, 40 * most) for root in cache.roots(index)]
        search, begun, found = Search(roots, budget := Budget(max_work=40 * most)), [], []
        with suppress(OutOfTime), budget.counting():
            while not search.finished:
                begun.append((search.current, search.waiting, search.work))
                search.step(strategy)
                while begun and search.waiting < begun[-1][1]:
                    subproblem, _, start = begun.pop()
                    found.append((subproblem, search.work - start))
        if small := [pair for pair in found if most / 5 < pair[1] <= most and not pair[0].others]:
            yield instance.name.partition("-")[0], *max(small, key=lambda pair: pair[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--strategy", default="learned")
    parser.add_argument("--suite", default="hard-validation")
    parser.add_argument("--work", type=float, default=1e8, help="of each subtree, at most")
    flags = parser.parse_args()
    rsb.load_kernels()
    strategy, cache = rsb.strategy_named(flags.strategy), RootCache(flags.suite, splitting="opening")
    report(list(subtrees(cache, strategy, flags.work)), strategy)


def report(trees: list[tuple[str, Subproblem, int]], strategy: Strategy) -> None:
    for name, kinds in DECISIONS.items():
        ratios = defaultdict(list)
        for family, root, work in trees:
            ratios[family].append(ratio := improved_work(root, strategy, kinds) / work)
            ratios["all"].append(ratio)
        print(
            f"{name}:",
            ", ".join(f"{key} {geometric_mean(own):.2f} ({len(own)})" for key, own in sorted(ratios.items())),
            flush=True,
        )


if __name__ == "__main__":
    main()
