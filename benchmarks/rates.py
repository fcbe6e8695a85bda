"""On one core: the environment's steps a second, and the verifier's subproblems a second beside the prototype's."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import gymnasium

from rsb import load_kernels
from rsb.instances import load_suite
from rsb_env import RootCache

STEPS, INSTANCES = 20_000, 30


def environment_rate(cache: RootCache) -> float:
    """Episodes of at most 200 steps under FSB's action, resets included."""
    env, start = gymnasium.make("rsb_env:Branching-v0", instances=cache, max_steps=200), time.perf_counter()
    observation, _ = env.reset(seed=0)
    for _ in range(STEPS):
        observation, _, terminated, truncated, _ = env.step(observation["omega"].argmax())
        if terminated or truncated:
            observation, _ = env.reset()
    return STEPS / (time.perf_counter() - start)


def compare_with_prototype(data: Path) -> None:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    environment |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    leave_no_files = {"PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": str(Path("runs/prototype-cache").absolute())}
    folder = data / "vnncomp/mnistfc"
    files = [folder / "onnx/mnist-net_256x2.onnx", folder / "vnnlib/prop_1_0.03.vnnlib.gz"]
    same_shortlist = "fsb:by_intercept=10,by_babsr=0,reduce=max"
    verify = [Path(sys.executable).with_name("rsb"), "verify", *files, "--branching", same_shortlist, "--json"]
    verify += ["--arithmetic", "exact"]
    ours = json.loads(subprocess.check_output(list(map(str, verify)), env=environment))
    prototype = [sys.executable, str(data / "prototype/rate.py")]
    theirs = float(subprocess.check_output(prototype, env=environment | leave_no_files).split()[0])
    rate = ours["subproblems"] / ours["branching_seconds"]
    print(f"rsb verify: {ours['verdict']} in {ours['subproblems']} subproblems, {rate:,.0f} a second")
    print(f"prototype: {theirs:,.0f} a second; ratio {rate / theirs:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="a folder with prototype/ and vnncomp/; without it, only the env runs"
    )
    flags = parser.parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    load_kernels()
    cache, start = RootCache(load_suite("train")[:INSTANCES]), time.perf_counter()
    cache.fill()
    print(f"root bounds of {INSTANCES} training instances, made once: {time.perf_counter() - start:.1f} s")
    print(f"environment: {environment_rate(cache):,.0f} steps a second")
    if flags.data:
        compare_with_prototype(flags.data)


if __name__ == "__main__":
    main()
