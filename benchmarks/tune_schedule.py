"""Tune the settings of `schedule` on validation instances, by an evolution strategy on the logarithm of the whole time.

Each step runs one instance twice, with the settings moved a random way and the opposite way, and follows the better.
The loop's time is told by its work, which has no noise. The root and the opening have much Python, so they are timed.
The opening is tuned apart from the later moves: its searches then repeat, so each is made once and steps are cheap.
"""

import argparse
import json
import math
import time
from collections import defaultdict
from dataclasses import asdict

import numpy as np

from rsb import Attack, Move, Outcome, Rebound, Schedule, Subproblem, load_kernels
from rsb.compiled import work_done
from rsb.formats import Witness, cases_of
from rsb.instances import in_arithmetic, load_suite
from rsb.search import Budget, roots_of, search_from

WORK_IN_A_SECOND = 1.5e10
SPREAD = 0.35  # of the logarithm of each setting
UNSOLVED = 2.0  # caps, charged to a run that reaches the cap
MOST_MISSES = 3  # beyond its hits; then an instance is dropped
FARTHEST = 2.5  # from the start, in that logarithm
OPENING = ("slopes", "rebound", "attack")
LARGEST_DIFFERENCE = 0.7  # in the logarithm of the work, so that no one tree throws the settings far


class Task:
    """Like the environment, it makes each rebound and attack of the opening only once, and charges it every time."""

    def __init__(self, root: Subproblem, root_cost: float, cap: float) -> None:
        self.root, self.root_cost, self.cap = root, root_cost, cap
        self.known = dict[tuple[Subproblem, Move], tuple[Outcome, float]]()
        self.searched = dict[tuple[Subproblem, tuple[float, ...]], float]()
        self.hits = self.misses = 0  # steps that told the two settings apart, and steps that did not

    def cost(self, settings: dict[str, float]) -> float:
        schedule, current, spent = Schedule("", **settings), self.root, self.root_cost
        while spent < self.cap:
            before = work_done()
            if type(move := schedule(current)) not in (Attack, Rebound):
                break
            spent += work_done() - before
            if (current, move) not in self.known:
                start = time.process_time()
                self.known[current, move] = current.probe(move), WORK_IN_A_SECOND * (time.process_time() - start)
            outcome, cost = self.known[current, move]
            current, spent = outcome.children[0], spent + cost
            if outcome.witness or not current.needs_a_move:
                return spent
        if spent >= self.cap:
            return UNSOLVED * self.cap
        key = current, tuple(value for name, value in settings.items() if not name.startswith(OPENING))
        if key not in self.searched:
            verdict = search_from([current], schedule, budget := Budget(max_work=self.cap - spent))
            self.searched[key] = budget.work if verdict in ("sat", "unsat") else math.inf
        return min(spent + self.searched[key], UNSOLVED * self.cap)


def families_of(suites: list[str], cap: float) -> list[list[Task]]:
    """One for each suite, or for each family of a hard suite."""
    families = defaultdict[str, list[Task]](list)
    for suite in suites:
        for instance in in_arithmetic(load_suite(suite), "exact"):
            case, start = cases_of(*instance.load())[0], time.process_time()
            roots, cost = roots_of(case), WORK_IN_A_SECOND * (time.process_time() - start)
            if not isinstance(roots, Witness) and roots and roots[0].problem.splits == "neurons":
                family = instance.name.partition("-")[0] if suite.startswith("hard") else suite
                families[family].append(Task(roots[0], cost, cap))
    return list(families.values())


def tune(
    families: list[list[Task]], start: dict[str, float], seconds: float, rate: float, seed: int
) -> dict[str, float]:
    """The mean of the settings over the second half of the time. Families take turns."""
    random, centre, begun = np.random.default_rng(seed), np.log(list(start.values())), time.process_time()
    visited, first, steps = [centre], centre, 0
    while (spent := time.process_time() - begun) < seconds and (families := [tasks for tasks in families if tasks]):
        tasks = families[steps % len(families)]
        task, way = tasks[random.integers(len(tasks))], random.standard_normal(len(centre))
        costs = [
            task.cost(dict(zip(start, np.exp(centre + side * SPREAD * way).tolist(), strict=True))) for side in (1, -1)
        ]
        if min(costs) == UNSOLVED * task.cap:
            task.misses += 1
            if task.misses >= MOST_MISSES + task.hits:
                tasks.remove(task)
            continue
        task.hits += 1
        difference = np.clip(math.log(costs[0] / costs[1]), -LARGEST_DIFFERENCE, LARGEST_DIFFERENCE)
        centre, steps = (centre - rate * difference * way).clip(first - FARTHEST, first + FARTHEST), steps + 1
        if spent < seconds / 2:
            visited.clear()
        visited.append(centre)
    print(f"{steps} steps, on {sum(map(len, families))} instances")
    return {name: float(f"{value:.3g}") for name, value in zip(start, np.exp(np.mean(visited, 0)), strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("opening", "moves"))
    parser.add_argument("suites", nargs="+", help="validation suites, by name or path")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--max-work", type=float, default=1e10)
    parser.add_argument("--rate", type=float, default=0.04, help="of learning")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    load_kernels()
    families = families_of(flags.suites, flags.max_work)
    start = asdict(Schedule())
    start = {
        name: start[name]
        for name in start
        if name != "without" and name.startswith(OPENING) == (flags.part == "opening")
    }
    print(json.dumps(tune(families, start, flags.seconds, flags.rate, flags.seed)))


if __name__ == "__main__":
    main()
