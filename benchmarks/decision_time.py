"""The share of a search that a frozen policy's decisions take, on instances whose searches last 0.1 s or more.

The decisions are timed apart, in one compiled call on the subproblems of the policy's own tree.
"""

import argparse
import ctypes
import time
from collections import defaultdict
from contextlib import suppress

import numpy as np
from threadpoolctl import threadpool_limits

from rsb import Outcome, load_kernels
from rsb.compiled import Workspace, kernel, struct_at, workspace
from rsb.formats import Witness, cases_of
from rsb.instances import load_suite
from rsb.search import Budget, Search, Strategy, Subproblem, opening_of, plan_of, roots_of, search_from
from rsb.search.engine import Node, Plan, Request, decide
from rsb.strategies import method_named
from rsb.support import OutOfTime

SHORTEST = 0.1  # seconds


@kernel
def decide_all(plan: Plan, nodes: np.ndarray, request: Request, space: Workspace) -> None:
    for address in nodes:
        space.used = 0
        decide(plan, struct_at(Node, address), request, space)


def share_of(policy: Strategy, roots: list[Subproblem], max_work: float) -> float | None:
    start = time.process_time()
    search_from(roots, policy, Budget(max_work=max_work))
    if (seconds := time.process_time() - start) < SHORTEST:
        return None
    outcomes: list[Outcome] = []
    search = Search(roots, Budget(max_work=max_work))
    search.watchers = (outcomes.append,)
    with suppress(OutOfTime):
        search.run(policy)
    parents = [outcome.parent for outcome in outcomes]
    opening = [parent for parent in parents if parent.is_opening or parent.others]
    nodes = np.array([ctypes.addressof(one.node) for one in parents if not (one.is_opening or one.others)], np.int64)
    decide_all.call(plan_of(policy), nodes[:0], Request(), workspace())
    with Budget().counting():  # so the rows of the linear model are made anew
        start = time.process_time()
        decide_all.call(plan_of(policy), nodes, Request(), workspace())
        for subproblem in opening:
            policy(subproblem)
        return (time.process_time() - start) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", default=["learned", "rsb"], help="names, run folders or policy files")
    parser.add_argument("--suite", default="hard")
    parser.add_argument("--every", type=int, default=4, help="take one in so many instances")
    parser.add_argument("--max-work", type=float, default=3e9)
    flags = parser.parse_args()
    load_kernels()
    for name in flags.policies:
        policy, shares = method_named(name), defaultdict[str, list[float]](list)
        for instance in list(load_suite(flags.suite))[:: flags.every]:
            with threadpool_limits(1):
                roots = roots_of(cases_of(*instance.load())[0], opening_of(policy))
                share = None if isinstance(roots, Witness) else share_of(policy, roots, flags.max_work)
            for family in ("all", instance.name.partition("-")[0]) if share else ():
                shares[family].append(share or 0)
        for family, own in shares.items():
            print(f"{name}, {family}: median {np.median(own):.1%}, most {max(own):.1%}, of {len(own)} searches")


if __name__ == "__main__":
    main()
