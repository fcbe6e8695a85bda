"""Steps a second of the vector environment under random actions, and where the time goes.

Only steps with two or more actions count. Each writes its observation and both successors.
"""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from threadpoolctl import threadpool_limits

from rsb import stepping
from rsb.compiled import Workspace, address_of, kernel, struct_at, workspace
from rsb.jobs import cores
from rsb.search import engine
from rsb.stepping import Trial, View
from rsb_env import RootCache, SearchVectorEnv, Tables

OWN_REWARD = f"{Path(__file__).parents[1] / 'examples/my_reward.py'}:shallow_trees"
COUNTS, USUAL = (1, 2, 64, 1024), 256
WARM_UP = 300_000  # steps, in which most moves of the openings are made once and for all
KEPT = 40_000  # moves that the verifier makes again


def vector_env(roots: RootCache, count: int, **options: Any) -> Any:
    name = "Tabular-v0" if isinstance(roots, Tables) else "Proof-v0"
    return gymnasium.make_vec(f"rsb_env:{name}", count, instances=roots, max_steps=64, dive=True, **options)


def played(
    envs: Any, steps: float = np.inf, seconds: float = np.inf, watch: Any = None, seed: int = 0
) -> tuple[int, float]:
    """The steps that count, and the seconds. It sends and receives if the batch is smaller than the vector."""
    random, counted, is_apart = np.random.default_rng(seed), 0, envs.batch_size < envs.num_envs
    if is_apart:
        envs.async_reset(seed=seed << 16)
    observations, *_, info = envs.recv() if is_apart else envs.reset(seed=seed << 16)
    offered, start = np.zeros(envs.num_envs, int), time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds and counted < steps:
        offered[own := info.get("env_id", slice(None))] = observations["mask"].sum(-1)
        actions = random.integers(offered[own].clip(1))
        if is_apart:
            envs.send(actions, own)
        elif watch:
            before = [envs.envs[env].clone() for env in range(envs.num_envs)]
        observations, *_, info = envs.recv() if is_apart else envs.step(actions)
        counted += int(((offered[info.get("env_id", slice(None))] > 1) & info["_successors"]).sum())
        if watch:
            watch([(before[env], actions[env]) for env in np.flatnonzero(info["_successors"])])
    envs.close()
    return counted, elapsed


def rate(envs: Any, seconds: float) -> float:
    return float(np.divide(*played(envs, seconds=seconds, seed=1)))


@kernel
def remake(views: np.ndarray, trials: np.ndarray, space: Workspace) -> None:
    """As the verifier's loop does once it has chosen."""
    for place in range(len(views)):
        request, space.used = struct_at(Trial, trials[place]).request, 0
        if engine.make(struct_at(View, views[place]).node, request, 1 << 61, space) == engine.MADE:
            engine.needs_judging(request, space)
        for side in range(request.count):
            engine.count_references(address_of(engine.child_of(request, side)), -1)
        request.count = 0


def verifiers_seconds(envs: SearchVectorEnv, threads: int) -> tuple[float, dict[str, np.ndarray]]:
    """For the moves of `KEPT` steps with no observation and no choice; and the work of those of each kind.

    The opening's moves, which the env keeps, are left out.
    """
    moves: list[Any] = []
    played(envs, KEPT, watch=moves.extend)
    held = [(View.from_address(env.episode.current), action) for env, action in moves]
    held = [(view, action) for view, action in held if not view.is_for_python]
    views = np.array(
        [env.episode.current for env, _ in moves if not View.from_address(env.episode.current).is_for_python]
    )
    trials = np.array([stepping.new_trial.call(view, action, envs.task.rules, workspace()) for view, action in held])
    shares = np.array_split(np.arange(len(views)), len(views) // 256)
    remake.call(views[:1], trials[:1], workspace())
    with ThreadPoolExecutor(threads) as pool:
        start = time.perf_counter()
        list(pool.map(lambda share: remake.call(views[share], trials[share], workspace()), shares))
        seconds = time.perf_counter() - start
    kinds, work = np.transpose(
        [(one.kind, one.work) for one in (Trial.from_address(a).request for a in trials.tolist())]
    )
    names = {"split": engine.SPLIT, "tighten": engine.TIGHTEN, "cut": engine.CUT, "optimise": engine.OPTIMISE}
    return seconds, {name: work[kinds == kind] for name, kind in names.items()}


@contextmanager
def timing(*kernels: Any) -> Iterator[list[float]]:
    """The seconds that are spent in each, on one thread."""
    seconds, calls = [0.0] * len(kernels), [one.call for one in kernels]

    def timed(place: int) -> Any:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = calls[place](*arguments)
            seconds[place] += time.perf_counter() - start
            return result

        return call

    for place, one in enumerate(kernels):
        one.call = timed(place)
    yield seconds
    for one, call in zip(kernels, calls, strict=True):
        one.call = call


def beside_the_verifier(envs: SearchVectorEnv) -> None:
    threads = cores()
    alone = SearchVectorEnv(envs.envs[0], USUAL, threads=1)
    played(alone, KEPT)
    moving, work = verifiers_seconds(alone, 1)
    with timing(stepping.work_on, stepping.write_rows) as (seconds):
        whole = played(alone, KEPT)[1]
    parts = {
        "moves": moving,
        "features": seconds[0] - moving,
        "writing arrays": seconds[1],
        "Python": whole - sum(seconds),
    }
    print("On one thread:", ", ".join(f"{name} {part / whole:.0%}" for name, part in parts.items()))
    each = 1e6 * moving / sum(own.sum() for own in work.values())
    print("Median µs of a move:", ", ".join(f"{name} {np.median(own) * each:.0f}" for name, own in work.items()))
    theirs = verifiers_seconds(alone, threads)[0]
    print(f"The verifier alone, on {threads} threads: {KEPT / theirs:,.0f} steps a second")
    for name, other in ("step", envs), ("send and recv", SearchVectorEnv(envs.envs[0], 2 * USUAL, batch_size=USUAL)):
        played(other, KEPT)
        print(f"{name}, over that: {theirs / played(other, KEPT)[1]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", default="small-train")
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--envs", type=int, help="measure only so many, with the memory of this process")
    parser.add_argument("--tabular", action="store_true", help="measure Tabular-v0 on tabular-train, and nothing else")
    flags = parser.parse_args()
    threadpool_limits(1)
    if flags.tabular:
        (tables := Tables("tabular-train")).fill()
        played(envs := vector_env(tables, flags.envs or USUAL), WARM_UP)
        print("Steps a second:", ", ".join(f"{rate(envs, flags.seconds):,.0f}" for _ in range(5)))
        return
    (roots := RootCache(flags.suite, splitting="moves")).fill(threads=cores())
    if flags.envs:  # the dear parts of its openings come from the disk
        played(envs := vector_env(roots, flags.envs), seconds=flags.seconds)
        speed, peak = rate(envs, flags.seconds), re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        print(f"| {flags.envs} | {speed:,.0f} | {int(peak[0]) / 1024:.0f} |")
        return
    print(f"the first {WARM_UP:,} steps: {np.divide(*played(envs := vector_env(roots, USUAL), WARM_UP)):,.0f} a second")
    played(own := vector_env(roots, USUAL, reward=OWN_REWARD), WARM_UP // 3)
    apart = SearchVectorEnv(envs.envs[0], 2 * USUAL, batch_size=USUAL)
    for name, one in ("step", envs), ("send and recv", apart), ("a reward in Python", own):
        print(f"{name}: {rate(one, flags.seconds):,.0f} steps a second")
    beside_the_verifier(envs)
    print("| Envs | Steps a second | MB |", flush=True)
    for count in COUNTS:
        subprocess.run([sys.executable, __file__, *sys.argv[1:], "--envs", str(count)], check=True)


if __name__ == "__main__":
    main()
