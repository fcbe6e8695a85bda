"""The verifier's subproblems a second beside the prototype's, on one core."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path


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
    parser.add_argument("--data", type=Path, required=True, help="a folder with prototype/ and vnncomp/")
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    compare_with_prototype(parser.parse_args().data)


if __name__ == "__main__":
    main()
