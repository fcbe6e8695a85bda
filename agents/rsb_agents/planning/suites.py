"""The plans of many instances, which are kept on disk, and the roots at which their searches start."""

import json
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from threadpoolctl import threadpool_limits

from rsb import Rebound, Schedule, load_kernels
from rsb.instances import Instance, instance_digests
from rsb.jobs import open_workers
from rsb.memo import recalled, using_the_disk
from rsb.search import past_the_opening
from rsb.strategies.policies import Describer, Policy
from rsb_env import Analysis, RootCache

from .plans import Plan, plan_of

_MOST_BYTES = 6 << 30


def plans_of(
    instances: Sequence[Instance], describer: Describer, searcher: Policy | None, cap: float, workers: int,
    advance: Callable[[], None] = lambda: None,
) -> list[Plan | None]:  # fmt: skip
    """The searches are the schedule's unless a policy is given. None is for an instance with no plan."""
    plans: list[Plan | None] = [None] * len(instances)
    order = sorted(range(len(instances)), key=lambda place: instances[place].name)  # so that a network is read once
    with open_workers(workers) if workers > 1 else nullcontext() as pool:
        jobs = partial(_planned, describer, searcher, cap), [instances[place] for place in order]
        for place, plan in zip(order, pool.map(*jobs) if pool else map(*jobs), strict=True):
            plans[place] = plan
            advance()
    return plans


def _planned(describer: Describer, searcher: Policy | None, cap: float, instance: Instance) -> Plan | None:
    def made() -> np.ndarray:
        load_kernels()
        roots, _, work, *_ = RootCache([instance], splitting="opening").analysis(0)
        plan = plan_of(roots[0], work, describer, searcher or Schedule(), cap) if roots else None
        return plan.packed() if plan else np.zeros(0)

    def inputs() -> tuple[object, ...]:
        code = [Path(__file__).with_name(name).read_bytes() for name in ("plans.py", "stages.py", "rollout.py")]
        menus = [json.dumps(one.menu.stored()) for one in (describer, *([searcher.describer] if searcher else []))]
        weights = list(searcher.weights.values()) if searcher else repr(Schedule().search_settings)
        return code, menus, weights, cap, instance.arithmetic, list(instance_digests([instance]).values())

    with using_the_disk(), threadpool_limits(1):
        numbers = recalled(made, inputs)
    return Plan.unpacked(numbers) if numbers is not None and len(numbers) else None


class SearchStarts(RootCache):
    """Each instance after the rebounds of its plan, and past its opening. One with no search has no root."""

    def __init__(self, instances: Sequence[Instance], paths: Sequence[Sequence[Sequence[int]] | None]) -> None:
        super().__init__(instances, _MOST_BYTES, "opening")
        self._paths = paths

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:  # type: ignore[override]
        return SearchStarts, (self.instances, self._paths)

    def _analysed(self, index: int) -> Analysis:
        roots = [] if (path := self._paths[index]) is None else super()._analysed(index).roots[:1]
        with using_the_disk():
            for leaves, iterations in path or ():
                roots = [root.probe(Rebound(leaves, iterations)).children[0] for root in roots if root.needs_a_move]
        return Analysis([past_the_opening(root) for root in roots if root.needs_a_move], 0, 0, WeakKeyDictionary())
