"""Run `rsb verify` and any peers on the same instances and the same core, one after another.

A peer is a command with {network}, {specification} and {timeout} in it. Its last line of output is JSON with `verdict`
and `seconds`, and with `subproblems` and `branching_seconds` if it searched. Give several, and each figure is set
against the best of them.
"""

import argparse
import csv
import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

RSB = shlex.quote(str(Path(sys.executable).with_name("rsb")))
OURS = RSB + " verify {network} {specification} --timeout {timeout} --arithmetic exact --json"
RATE_INSTANCES = ("mnist-net_256x2.onnx prop_1_0.03.", "cifar_base_kw.onnx cifar_base_kw-img4631")
EASY_INSTANCE = "ACASXU_run2a_3_6_batch_2000.onnx prop_3."
RECORDED_PEERS = ("abcrown_seconds", "abcrown_tuned_seconds")
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Record = dict[str, Any]


def run(command: str, instance: Record, timeout: float) -> Record:
    """The command's own report, with the wall time and the peak memory of its process."""
    words = [word.format(**instance, timeout=timeout) for word in shlex.split(command)]
    pinned, start = sorted(os.sched_getaffinity(0))[:1], time.perf_counter()
    process = subprocess.Popen(
        words, stdout=subprocess.PIPE, env=os.environ | ONE_THREAD, preexec_fn=lambda: os.sched_setaffinity(0, pinned)
    )
    assert process.stdout
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {shlex.join(words)}")
    report = json.loads(output.splitlines()[-1])
    report["solved"] = report["verdict"] in ("sat", "unsat") and report["seconds"] <= timeout
    return report | {"wall": time.perf_counter() - start, "megabytes": usage.ru_maxrss / 1024}


def rate(report: Record) -> float:
    return report.get("subproblems", 0) / (report.get("branching_seconds") or float("inf"))


def compare_rates(instances: list[Record], peers: list[str], timeout: float) -> None:
    for name in RATE_INSTANCES:
        ours, *theirs = (rate(run(command, find(instances, name), timeout)) for command in (OURS, *peers))
        beside = f", peer {max(theirs):,.0f}: {ours / max(theirs):.1f} times" if any(theirs) else ""
        print(f"{name}: {ours:,.0f} subproblems a second{beside}", flush=True)


def compare_times(instances: list[Record], peers: list[str], timeout: float, peer_every: int) -> None:
    """Without a peer command, the peer's times are those recorded in peers.csv, on another machine."""
    solved, peak, compared, pairs = 0, 0.0, [0, 0, 0], []
    for index, instance in enumerate(instances):
        ours = run(OURS, instance, timeout)
        if (ours["verdict"], instance["verdict"]) == ("unsat", "sat"):
            print(f"{instance['name']}: UNSAT, BUT THE COMPETITION'S VOTE IS SAT")
        solved, peak = solved + ours["solved"], max(peak, ours["megabytes"])
        theirs: list[float] = []
        if index % peer_every == 0:
            recorded = [float(instance[column]) for column in RECORDED_PEERS if instance[column][:1].isdigit()]
            reports = [run(peer, instance, timeout) for peer in peers]
            theirs = [report["seconds"] for report in reports if report["solved"]] if peers else recorded
            compared = [a + b for a, b in zip(compared, (1, ours["solved"], bool(theirs)), strict=True)]
            if ours["solved"] and theirs:
                pairs.append((ours["seconds"], min(theirs)))
        print(f"  {instance['name']}: {ours['verdict']} {ours['seconds']:.2f} s; peer {theirs}", flush=True)
    print(f"solved {solved} of {len(instances)}; peak memory {peak:.0f} MB")
    print(
        "of the {} compared, we solved {} and the {} {}".format(
            *compared[:2], "peer" if peers else "record", compared[2]
        )
    )
    if pairs:
        ours_in_all, theirs_in_all = map(sum, zip(*pairs, strict=True))
        print(
            f"the {len(pairs)} that both solve: {ours_in_all:.1f} s against {theirs_in_all:.1f} s, a ratio of "
            f"{ours_in_all / theirs_in_all:.2f}; geometric mean {geometric_mean(a / b for a, b in pairs):.2f}"
        )


def measure_process(instances: list[Record]) -> None:
    walls = [run(OURS, find(instances, EASY_INSTANCE), 30)["wall"] for _ in range(5)]
    print(f"whole process on {EASY_INSTANCE}: median {median(walls):.2f} s", flush=True)


def find(instances: list[Record], name: str) -> Record:
    return next(instance for instance in instances if instance["name"].startswith(name))


def read_instances(data: Path) -> list[Record]:
    with open(data / "peers.csv", encoding="utf-8-sig") as file:
        rows: list[Record] = list(csv.DictReader(file))
    for row in rows:
        files = {key: data / "vnncomp" / row["category"] / row[key] for key in ("network", "specification")}
        row.update(files, name=" ".join(path.name for path in files.values()))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with peers.csv and vnncomp/")
    parser.add_argument("--peer", action="append", default=[], metavar="COMMAND")
    parser.add_argument("--peer-every", type=int, default=1, metavar="N", help="run the peers on every Nth instance")
    parser.add_argument("--timeout", type=float, default=30)
    parser.add_argument("--parts", nargs="+", choices=(parts := ["process", "rates", "times"]), default=parts)
    flags = parser.parse_args()
    if not (flags.data / "peers.csv").is_file():
        sys.exit(f"{flags.data}: holds no peers.csv")
    instances = read_instances(flags.data)
    if "process" in flags.parts:
        measure_process(instances)
    if "rates" in flags.parts:
        compare_rates(instances, flags.peer, flags.timeout)
    if "times" in flags.parts:
        compare_times(instances, flags.peer, flags.timeout, flags.peer_every)


if __name__ == "__main__":
    main()
