"""The whole root of a branching rule on `resnet_4b`, in gap and in time, beside that of a checkout of 6341cc0."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from beside_peer import ONE_THREAD

from rsb.formats import read_instance_list

OURS = """
from functools import partial
from rsb.formats import cases_of
from rsb.formats.onnx import read_network
from rsb.formats.vnnlib import read_property
from rsb.search import analyse_root
from rsb.warm_up import load_kernels
read_network = partial(read_network, arithmetic="exact")
"""
RELEASED = """
from rsb_env._warm_up import load_kernels
from rsb_env.formats._onnx import read_network
from rsb_env.formats._vnnlib._reader import read_property
from rsb_env.verifier._cases import cases_of
from rsb_env.verifier._root import analyse_root
"""
ROOT = """
import json, sys, time
load_kernels()
start = time.process_time()
roots = analyse_root(cases_of(read_network(sys.argv[1]), read_property(sys.argv[2]))[0])
print(json.dumps([time.process_time() - start, len(roots), -sum(root.bound for root in roots)]))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="a checkout of 6341cc0")
    parser.add_argument("--data", type=Path, required=True, help="a folder with vnncomp/")
    parser.add_argument("--count", type=int, default=6, help="the first so many instances")
    flags = parser.parse_args()
    listed = read_instance_list(flags.data.absolute() / "vnncomp/cifar10_resnet/instances.csv")
    sides, totals = ((Path(__file__).parents[1], OURS), (flags.other.absolute(), RELEASED)), [0.0, 0.0]
    for instance in [one for one in listed if "resnet_4b" in str(one.network)][: flags.count]:
        for side, (checkout, imports) in enumerate(sides):
            command = [sys.executable, "-c", imports + ROOT, str(instance.network), str(instance.specification)]
            environment = os.environ | ONE_THREAD | {"PYTHONPATH": str(checkout)}
            seconds, goals, gap = json.loads(subprocess.check_output(command, cwd=checkout, env=environment))
            totals[side] += seconds
            name = "6341cc0" if side else instance.specification.name
            print(f"{name}: {seconds:.1f} s, {goals} open goals, gap {gap:.3f}", end="\n" if side else "; ", flush=True)
    print(f"{totals[0]:.1f} s against {totals[1]:.1f} s: {totals[0] / totals[1]:.2f} of the time")


if __name__ == "__main__":
    main()
