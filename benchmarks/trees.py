"""Seconds and peak memory of `rsb tree verify` on the large examples, each as a whole process."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples/trees"
ACAS_RANGES = {
    "small": "",
    "medium": "spread=50 own_most=505 intruder_least=695",
    "large": "spread=75 turn=2 own_most=505 intruder_least=695",
    "real": "spread=75.0 turn=2.0 own_most=505.0 intruder_least=695.0",
}


def measure(name: str, tree: str, *flags: str) -> None:
    start, command = time.perf_counter(), [Path(sys.executable).with_name("rsb"), "tree", "verify", EXAMPLES / tree]
    process = subprocess.Popen([*map(str, command), *flags, "--json"], stdout=subprocess.PIPE)
    assert process.stdout
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name}: failed")
    verdicts = json.loads(output)
    work = next(f"{verdicts[0][key]:,} {key}" for key in ("states", "contracts") if key in verdicts[0])
    cpu = usage.ru_utime + usage.ru_stime
    costs = f"{time.perf_counter() - start:.1f} s, {cpu:.2f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB"
    print(f"{name}: {' '.join(one['verdict'] for one in verdicts)}; {work}; {costs}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--acas", metavar="DIR", help="the folder of the ACAS Xu networks; without it they are left out"
    )
    parser.add_argument("--arithmetic", choices=("rounded", "exact"), default="rounded")
    given = parser.parse_args()
    folder, arithmetic = given.acas, f"--arithmetic={given.arithmetic}"
    measure("50x50", "a_star.tree", arithmetic)
    for name, constants in ACAS_RANGES.items() if folder else ():
        flags = [arithmetic, "--networks", folder, *(f"--set={one}" for one in constants.split())]
        measure(f"ACAS Xu, {name}", "acas_xu.tree", *flags)
        if name == "large":
            measure("ACAS Xu, large, by contracts", "acas_xu.tree", *flags, "--method", "contracts")


if __name__ == "__main__":
    main()
