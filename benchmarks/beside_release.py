"""The kernel's rate, the environment's rate and the start-up time, over those of another checkout, run in turn."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from beside_peer import EASY_INSTANCE, ONE_THREAD, RATE_INSTANCES, find, read_instances
from checkouts import exact_flags

# These run in either checkout. One that has no choice of arithmetic is exact.
SEARCH = """
import importlib, inspect, os, sys
verify = importlib.import_module("rsb" if os.path.isdir("rsb") else "rsb_env").verify
exact = {"arithmetic": "exact"} if "arithmetic" in inspect.signature(verify).parameters else {}
results = [verify(*sys.argv[1:], branching="fsb", max_subproblems=1000, **exact) for _ in range(5)]
print(min(result.branching_seconds / result.subproblems for result in results))
"""
ENVIRONMENT = """
import importlib, os, time, gymnasium
load_suite = importlib.import_module("rsb.instances" if os.path.isdir("rsb") else "rsb_env.instances").load_suite
env, times = gymnasium.make("rsb_env:Branching-v0", instances=load_suite("train")[:4], max_steps=200), []
for _ in range(6):
    start, (observation, _) = time.process_time(), env.reset(seed=0)
    for _ in range(1500):
        observation, _, terminated, truncated, _ = env.step(observation["omega"].argmax())
        if terminated or truncated:
            observation, _ = env.reset()
    times.append(time.process_time() - start)
print(min(times) / 1500)
"""
COMMAND = "import importlib, os; importlib.import_module('rsb.cli' if os.path.isdir('rsb') else 'rsb_env.cli').main()"


def seconds(checkout: Path, program: str, *arguments: object) -> float:
    """What the program prints, or else how long its process took."""
    environment, start = os.environ | ONE_THREAD | {"PYTHONPATH": str(checkout)}, time.perf_counter()
    command = [sys.executable, "-c", program, *map(str, arguments)]
    command += exact_flags(checkout) if program is COMMAND else []
    printed = subprocess.check_output(command, cwd=checkout, env=environment)
    return time.perf_counter() - start if program is COMMAND else json.loads(printed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="a checkout of another commit")
    parser.add_argument("--data", type=Path, required=True, help="a folder with peers.csv and vnncomp/")
    parser.add_argument("--rounds", type=int, default=9, help="the median ratio of these counts")
    flags = parser.parse_args()
    instances, checkouts = read_instances(flags.data.absolute()), (Path(__file__).parents[1], flags.other.absolute())

    def files(name: str) -> list[Path]:
        return [find(instances, name)[key] for key in ("network", "specification")]

    measures: dict[str, tuple] = {f"a subproblem of {name}": (SEARCH, *files(name)) for name in RATE_INSTANCES}
    measures["a step of the environment"] = (ENVIRONMENT,)
    measures["a whole process on an easy instance"] = easy = (COMMAND, "verify", *files(EASY_INSTANCE))
    measures["the same with --branching rsb"] = (*easy, "--branching", "rsb")
    for name, program in measures.items():
        rounds = [[seconds(checkout, *program) for checkout in checkouts] for _ in range(flags.rounds)]
        ratios = [ours / theirs for ours, theirs in rounds]
        print(f"{name}: {median(ratios):.3f} of the time, from {min(ratios):.2f} to {max(ratios):.2f}", flush=True)


if __name__ == "__main__":
    main()
