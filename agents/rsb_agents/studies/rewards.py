"""How large the trees of each reward's optimal policy are, with no training."""

from collections.abc import Sequence

import numpy as np

from rsb.instances import load_suite
from rsb.jobs import Workers
from rsb_agents.evaluation import BASELINE, as_plain_text, suite_named
from rsb_env import reward_named

from .on_tables import SMALLEST, Goal, optimal_sizes, random_sizes, rows_on_tables

_NO_CAP = 1 << 30


def compare_rewards(rewards: Sequence[str], discounts: Sequence[float], suite: str, workers: Workers) -> str:
    instances, names = (
        load_suite(suite := suite_named(suite)),
        list(dict.fromkeys(reward_named(one).name for one in rewards)),
    )
    sizes = optimal_sizes(instances, [SMALLEST, *(Goal(name, one) for name in names for one in discounts)], workers)
    of_fsb = [row.subproblems for row in rows_on_tables({suite: instances}, {BASELINE: BASELINE}, _NO_CAP, workers)]

    def ratio(costs: Sequence[float] | np.ndarray) -> str:
        return f"{np.exp(np.log(np.divide(costs, sizes[SMALLEST])).mean()):.3f}"

    table = [["reward", "", *(f"γ = {one:g}" for one in discounts)]]
    table += [[name, "", *(ratio(sizes[Goal(name, one)]) for one in discounts)] for name in names]
    return (
        f"{as_plain_text(table)}\n\n"
        f"These are the subproblems of each optimal policy over the fewest, as a geometric mean of the "
        f"{len(instances)} instances of {suite}.\nTies are drawn at random. FSB has {ratio(of_fsb)}, "
        f"and random splits have {ratio(random_sizes(instances, workers))}."
    )
