"""Tune the settings of `schedule` on validation instances, by an evolution strategy on the logarithm of the work.

Each step runs one instance twice, with the settings moved a random way and the opposite way, and follows the better.
"""

import argparse
import json
import math
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np

from rsb import Schedule, load_kernels
from rsb.instances import load_suite
from rsb.search import Verification
from rsb.support import Deadline

SPREAD = 0.35  # of the logarithm of each setting
LEARNING_RATE = 0.08
UNSOLVED = 2.0  # caps, charged to a run that reaches the cap
EASY = 5e7  # an instance that is solved with less work says little
MOST_MISSES = 3  # beyond its hits; then an instance is dropped
LARGEST_DIFFERENCE = 0.7  # in the logarithm of the work, so that no one tree throws the settings far


class Task:
    def __init__(self, verification: Verification, cap: float) -> None:
        self.verification, self.cap = verification, cap
        self.hits = self.misses = 0  # steps that told the two settings apart, and steps that did not

    def cost(self, settings: dict[str, float]) -> float:
        result = self.verification.run(Schedule("", **settings), Deadline(), max_work=self.cap)
        return result.work if result.verdict in ("sat", "unsat") else UNSOLVED * self.cap


def tune(families: list[list[Task]], start: dict[str, float], seconds: float, seed: int) -> dict[str, float]:
    """The mean of the settings over the second half of the time. Families take turns."""
    random, centre, begun = np.random.default_rng(seed), np.log(list(start.values())), time.process_time()
    visited, steps = [centre], 0
    while (spent := time.process_time() - begun) < seconds and (families := [tasks for tasks in families if tasks]):
        tasks = families[steps % len(families)]
        task, way = tasks[random.integers(len(tasks))], random.standard_normal(len(centre))
        costs = [
            task.cost(dict(zip(start, np.exp(centre + side * SPREAD * way).tolist(), strict=True))) for side in (1, -1)
        ]
        if max(costs) < EASY or min(costs) == UNSOLVED * task.cap:
            task.misses += 1
            if task.misses >= MOST_MISSES + task.hits:
                tasks.remove(task)
            continue
        task.hits += 1
        difference = np.clip(math.log((costs[0] + EASY) / (costs[1] + EASY)), -LARGEST_DIFFERENCE, LARGEST_DIFFERENCE)
        centre, steps = centre - LEARNING_RATE * difference * way, steps + 1
        visited = [*visited, centre] if spent > seconds / 2 else [centre]
    print(f"{steps} steps, on {sum(map(len, families))} instances")
    return {name: float(f"{value:.3g}") for name, value in zip(start, np.exp(np.mean(visited, 0)), strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", help="validation suites, by name or path")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--max-work", type=float, default=1e10)
    parser.add_argument("--start", type=Path, help="settings as JSON; by default the present ones")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    load_kernels()
    families = [
        [Task(Verification(*instance.load(), share_roots=True), flags.max_work) for instance in load_suite(suite)]
        for suite in flags.suites
    ]
    start = asdict(Schedule(**(json.loads(flags.start.read_text()) if flags.start else {})))
    del start["without"]
    print(json.dumps(tune(families, start, flags.seconds, flags.seed)))


if __name__ == "__main__":
    main()
