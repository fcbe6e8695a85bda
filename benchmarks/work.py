"""How well counted work predicts the seconds of a search, with one rate for all networks and methods."""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import nnls

from rsb import load_kernels
from rsb.compiled import BLOCK, METER, PRICES, WORK
from rsb.instances import load_suite
from rsb.search import Verification
from rsb.strategies import method_named
from rsb.support import Deadline

SHORTEST = 0.01  # seconds; the clock says little about a shorter search
REPEATS = 2  # the least time counts, as other processes can only add to it
TOLERANCE = 1.25


class Run(NamedTuple):
    suite: str
    method: str
    seconds: float
    counts: np.ndarray


def measure(suite: str, methods: list[str], count: int, max_work: float) -> list[Run]:
    """So many random instances whose searches are long enough."""
    runs: list[Run] = []
    instances = load_suite(suite)
    for place in np.random.default_rng(0).permutation(len(instances)):
        instance = instances[int(place)]
        verification = Verification(*instance.load(), share_roots=True)
        for method in methods:
            strategy, times = method_named(method), []
            verification.run(strategy, Deadline(), max_work=0)  # makes the root
            for _ in range(REPEATS):
                before, start = METER.counts.copy(), time.process_time()
                verification.run(strategy, Deadline(), max_work=max_work)
                times.append(time.process_time() - start)
            if min(times) >= SHORTEST:
                runs.append(Run(Path(suite).name, method, min(times), METER.counts - before))
        if len(runs) >= count * len(methods):
            break
    return runs


def fit(runs: list[Run]) -> None:
    kinds = np.array([run.counts[: len(PRICES)] / run.seconds for run in runs]) * (np.array(PRICES) > 0)
    scale = kinds.max(axis=0) + 1e-30
    seconds = nnls(kinds / scale, np.ones(len(runs)))[0] / scale
    print("the price of each kind of step:", np.round(PRICES[BLOCK] * seconds / seconds[BLOCK], 1).tolist())


def report(runs: list[Run], plot: Path | None) -> None:
    work, seconds = np.array([(run.counts[WORK], run.seconds) for run in runs]).T
    rate = float(np.exp(np.log(work / seconds).mean()))
    ratios, suites = seconds * rate / work, np.array([run.suite for run in runs])
    close = np.abs(ratios - 1) <= TOLERANCE - 1
    print(f"{rate:.3g} work a second; {close.sum()} of {len(runs)} searches are within {TOLERANCE - 1:.0%} of that")
    figure = Figure((6, 4.5), layout="constrained")
    axes = figure.subplots()
    for suite in dict.fromkeys(suites):
        own = suites == suite
        print(
            f"{suite}: seconds over the forecast, least, median and most:",
            np.quantile(ratios[own], [0, 0.5, 1]).round(2),
        )
        axes.loglog(work[own], seconds[own], ".", label=suite)
    ends = np.array([work.min(), work.max()])
    axes.fill_between(
        ends, (2 - TOLERANCE) * ends / rate, TOLERANCE * ends / rate, color="0.85", zorder=0, label="±25%"
    )
    axes.set(xlabel="work of the search", ylabel="seconds of the search")
    axes.legend()
    if plot:
        figure.savefig(plot, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", nargs="+", default=["fnn", "cnn", "sigmoid", "hard"])
    parser.add_argument("--methods", nargs="+", default=["upb", "fsb", "strong", "rsb", "schedule", "learned"])
    parser.add_argument("--count", type=int, default=8, help="instances of each suite")
    parser.add_argument("--max-work", type=float, default=3e9)
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--fit", action="store_true", help="also print the prices that fit these runs best")
    flags = parser.parse_args()
    load_kernels()
    runs = [run for suite in flags.suites for run in measure(suite, flags.methods, flags.count, flags.max_work)]
    report(runs, flags.plot)
    if flags.fit:
        fit(runs)


if __name__ == "__main__":
    main()
