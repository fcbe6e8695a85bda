"""How time and peak memory grow with ten times the subproblems, and with a specification ten times as large."""

import argparse
import tempfile
from pathlib import Path

from beside_peer import EASY_INSTANCE, OURS, Record, find, read_instances, run

HARD_INSTANCE = "cifar_wide_kw.onnx cifar_wide_kw-img1075"
SUBPROBLEMS, DISJUNCTS, TIMEOUT = 10_000, 1_000, 600


def slices(count: int) -> str:
    """A true property of an ACAS Xu network, on a box that is cut into `count` disjuncts."""
    lines = [f"(declare-const {kind}_{place} Real)" for kind in "XY" for place in range(5)]
    lines += [f"(assert (>= X_{place} 0.1)) (assert (<= X_{place} 0.1001))" for place in range(1, 5)]
    parts = (f"(and (>= X_0 {k / count / 10:.6f}) (<= X_0 {(k + 1) / count / 10:.6f}))" for k in range(count))
    return "\n".join([*lines, "(assert (or", *parts, "))", "(assert (>= Y_0 100))"])


def compare(name: str, small: Record, large: Record, seconds: str) -> None:
    growth = ", ".join(f"{small[key]:.2f} to {large[key]:.2f} {key}" for key in (seconds, "megabytes"))
    print(f"ten times the {name} ({large['verdict']}): {growth}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with peers.csv and vnncomp/")
    instances = read_instances(parser.parse_args().data)
    hard, easy = find(instances, HARD_INSTANCE), find(instances, EASY_INSTANCE)
    small, large = (run(f"{OURS} --max-subproblems {SUBPROBLEMS * times}", hard, TIMEOUT) for times in (1, 10))
    compare(f"subproblems, {small['subproblems']:,} to {large['subproblems']:,}", small, large, "branching_seconds")
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{times}.vnnlib") for times in (1, 10)]
        for file in files:
            file.write_text(slices(DISJUNCTS * int(file.stem)))
        small, large = (run(OURS, easy | {"specification": file}, TIMEOUT) for file in files)
    compare("disjuncts", small, large, "seconds")


if __name__ == "__main__":
    main()
