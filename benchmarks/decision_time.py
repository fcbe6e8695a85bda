"""What one decision of a policy costs, part by part, beside FSB's decision and the bounding of two children."""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from threadpoolctl import threadpool_limits

from rsb import load_kernels
from rsb.instances import load_suite
from rsb.search import Search
from rsb.strategies.features import describe
from rsb.strategies.heuristics import Fsb
from rsb.strategies.policies import Policy, load_policy
from rsb_env import RootCache

INSTANCES, SPLITS = 12, 200


def measure(policy: Policy, cache: RootCache) -> dict[str, float]:
    """Mean microseconds, on the subproblems of the policy's own trees."""
    seconds: dict[str, list[float]] = defaultdict(list)

    def timed(part: str, function: Callable[..., Any], *arguments: Any) -> Any:
        start = time.perf_counter()
        value = function(*arguments)
        seconds[part].append(time.perf_counter() - start)
        return value

    describer = policy.describer
    for index in range(len(cache)):
        search = Search(cache.roots(index))
        while not search.finished and search.subproblems < 2 * SPLITS:
            subproblem, problem = search.current, search.current.problem
            found = timed("ω and features", describe, subproblem, describer.features, describer.rows)
            if describer.encoder:
                timed("graph encoding", describer.encoder, subproblem, found.neurons[: found.count])
            row = timed("scoring", policy.logits, describer(subproblem)).argmax()
            timed("FSB's decision", Fsb(), subproblem)
            search.commit(timed("bounding two children", search.probe, problem.move_of(int(found.neurons[row]))))
    return {part: 1e6 * sum(times) / len(times) for part, times in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="+", help="run folders or policy files")
    policies = {name: load_policy(name) for name in parser.parse_args().policies}
    load_kernels()
    with threadpool_limits(1):
        for suite in "fnn", "cnn", "sigmoid":
            cache = RootCache(load_suite(suite)[:INSTANCES])
            for name, policy in policies.items():
                parts = ", ".join(f"{part} {micros:.0f}" for part, micros in measure(policy, cache).items())
                print(f"{suite}, {name}, in µs: {parts}", flush=True)


if __name__ == "__main__":
    main()
