"""Tune the settings of `schedule` on the learned strategy's training mix, by an evolution strategy.

Each step runs one instance twice, with the settings moved a random way and the opposite way, and follows the better.
The cost is that which the learned opening minimises: the logarithm of the whole work, with an allowance for Python.
The opening is tuned apart from the later moves: its searches then repeat, so each is made once and steps are cheap.
"""

import argparse
import json
import math
import time
from dataclasses import asdict
from itertools import compress

import numpy as np

from rsb import Attack, Attempt, Move, Outcome, Rebound, Schedule, Subproblem, load_kernels, menu_named
from rsb.instances import load_suite
from rsb.jobs import cores
from rsb.memo import using_the_disk
from rsb.search import FOR_ALL_GOALS, Budget, engine, having_attacked, having_attempted, past_the_opening, search_from
from rsb_agents.planning import Rollout, cost_of_root, opener_describer, overhead_of, plans_of
from rsb_env import RootCache

UNSOLVED = 2.0  # caps, charged to a run that reaches the cap
MOST_GROWTH = 6.0  # over an instance's least cost so far, which is its cap
FARTHEST = 2.5  # from the start, in the logarithm of each setting
FIXED = ("without", "slopes_iterations", "rebound_iterations")  # each count would make every rebound anew
LARGEST_DIFFERENCE = 0.7  # in the logarithm of the work, so that no one tree throws the settings far
CHEAP = 1e8  # a dearer instance is drawn less often


class Task:
    """It makes each rebound and attack of the opening only once, and charges it every time."""

    def __init__(self, root: Subproblem, root_work: float, cap: float) -> None:
        self.root, self.start, self.cap = root, cost_of_root(root, root_work), cap
        self.least, self.search_share = math.inf, 1.0
        self._made = dict[tuple[object, Move], Outcome]()
        self._settings: object = None  # of the searches in the next two
        self._searched = dict[object, tuple[float, bool]]()  # the work so far, and whether that was all
        self._attempted = dict[object, Rollout]()

    def cost(self, schedule: Schedule) -> float:
        if schedule.search_settings != self._settings:
            self._settings, self._searched, self._attempted = schedule.search_settings, {}, {}
        current, spent, cap = self.root, self.start, min(self.cap, MOST_GROWTH * self.least)
        while spent < cap and current.needs_a_move:
            move = schedule(current)
            if type(move) not in FOR_ALL_GOALS or not current.is_opening:
                spent += (search := self._search(current, schedule, cap - spent))
                self.search_share = min(search, cap) / min(spent, cap)
                break
            spent += overhead_of(current, move)
            if type(move) is Attempt:
                if not (rollout := self._attempted.get(current.problem)):
                    rollout = self._attempted[current.problem] = Rollout(current, schedule)
                spent += min(search := rollout.needs(min(move.work, cap)), move.work)
                if search <= move.work or spent >= cap:
                    break
                current = having_attempted(current, move.work, rollout.progress_at(move.work))
                continue
            if (key := (current.problem if type(move) is Rebound else None, move)) not in self._made:
                self._made[key] = current.probe(move)
            spent += (outcome := self._made[key]).work
            if outcome.witness:
                break
            level = move.level if type(move) is Attack else current.node.history.size[engine.ATTACK]
            current = having_attacked(current if type(move) is Attack else outcome.children[0], level)
        self.least = min(self.least, spent if spent < cap else math.inf)
        return spent if spent < cap else UNSOLVED * cap

    def _search(self, root: Subproblem, schedule: Schedule, cap: float) -> float:
        work, is_all = self._searched.get(root.problem, (0, False))
        if not is_all and work < cap:
            verdict = search_from([past_the_opening(root)], schedule, budget := Budget(max_work=max(cap, 2 * work)))
            work, is_all = self._searched[root.problem] = budget.work, verdict in ("sat", "unsat")
        return work if is_all else math.inf


def tune(tasks: list[Task], part: str, flags: argparse.Namespace) -> dict[str, float]:
    """The mean of the settings over the second half of the time."""
    start = {
        name: value
        for name, value in asdict(Schedule()).items()
        if name not in FIXED and (name in Schedule().search_settings) == (part == "moves")
    }
    random, first, begun = np.random.default_rng(flags.seed), np.log(list(start.values())), time.process_time()
    centre, visited, steps, odds = first, [first], 0, np.ones(len(tasks))
    while (spent := time.process_time() - begun) < flags.seconds and odds.any():
        task, way = tasks[place := random.choice(len(tasks), p=odds / odds.sum())], random.standard_normal(len(first))
        moved = (np.exp(centre + side * flags.spread * way).tolist() for side in (1, -1))
        costs = [task.cost(Schedule("", **dict(zip(start, values, strict=True)))) for values in moved]
        odds[place] = task.least < math.inf
        if part == "moves":
            odds[place] *= task.search_share * max(task.least / CHEAP, 1) ** -0.5
        difference = np.clip(math.log(costs[0] / costs[1]), -LARGEST_DIFFERENCE, LARGEST_DIFFERENCE)
        centre, steps = (centre - flags.rate * difference * way).clip(first - FARTHEST, first + FARTHEST), steps + 1
        if spent < flags.seconds / 2:
            visited.clear()
        visited.append(centre)
    print(f"{steps} steps, on {np.count_nonzero(odds)} instances")
    return {name: float(f"{value:.3g}") for name, value in zip(start, np.exp(np.mean(visited, 0)), strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("part", choices=("opening", "moves"))
    add("--suites", nargs="+", default=["varied-train", "hard-train"])
    add("--limit", type=int, default=600, help="instances of each suite")
    add("--seconds", type=float, default=600)
    add("--max-work", type=float, default=4e10)
    add("--spread", type=float, default=0.3, help="of the logarithm of each setting")
    add("--rate", type=float, default=0.02, help="of learning")
    add("--seed", type=int, default=0)
    flags = parser.parse_args()
    load_kernels()
    instances = [one for name in flags.suites for one in load_suite(name)[: flags.limit]]
    plans = plans_of(instances, opener_describer(menu_named("v1")), None, flags.max_work, cores())  # or it is hopeless
    cache = RootCache(list(compress(instances, plans)), splitting="opening")
    analyses = map(cache.analysis, range(len(cache)))
    tasks = [Task(one.roots[0], one.work, flags.max_work) for one in analyses if one.roots]
    with using_the_disk():
        print(json.dumps(tune(tasks, flags.part, flags)))


if __name__ == "__main__":
    main()
