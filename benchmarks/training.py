"""How fast the default agent trains: its steps a second, and the time until it matches the strategy `learned`."""

import argparse
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from rates import timing

import rsb
from rsb import stepping
from rsb.jobs import cores
from rsb.strategies.policies import score_sets
from rsb_agents import Progress, Settings, preset_settings, train, with_changes
from rsb_agents.training.validation import ProofValidation
from rsb_env import RootCache

PRODUCTS = "aten::bmm", "aten::baddbmm", "aten::mm", "aten::addmm"
PROFILED_STEPS = 12_800


def rate(settings: Settings, out: Path) -> None:
    """Only steps with two or more actions count, and the run's validations are part of its time."""
    marks: list[tuple[float, Any, int, int, int]] = []

    def mark(progress: Progress) -> None:
        agent: Any = progress.algorithm
        marks.append((time.perf_counter(), agent, progress.steps, agent.decisions, agent.actor_updates))

    train(settings, out, callbacks=mark)
    (start, agent, *first), (end, _, *last) = marks[0], marks[-1]
    steps, chosen, updates = (after - before for before, after in zip(first, last, strict=True))
    print(f"{chosen / (end - start):,.0f} steps a second on {cores()} threads, which are {chosen / steps:.0%} of all")
    print(f"one update on {settings.agent.batch_size} states for {chosen / updates:.0f} of those steps")

    vector = agent.env.unwrapped.vector
    vector._crew.threads, agent._logger = 1, type(agent.logger)(None, [])
    with timing(stepping.work_on, stepping.write_rows, score_sets) as seconds:
        start = time.perf_counter()
        agent.learn(PROFILED_STEPS, reset_num_timesteps=False)
        whole = time.perf_counter() - start
    with torch.profiler.profile() as profile:
        agent.learn(PROFILED_STEPS, reset_num_timesteps=False)
    events = [event for event in profile.key_averages() if event.key.startswith("aten::")]
    products, others = (
        sum(event.self_cpu_time_total for event in events if (event.key in PRODUCTS) == wanted) / 1e6
        for wanted in (True, False)
    )
    parts = {
        "moves and features": seconds[0] + seconds[1],
        "products": products + seconds[2],
        "the rest of torch": others,
    }
    parts["Python and the buffer"] = whole - sum(parts.values())
    print("On one thread:", ", ".join(f"{name} {part / whole:.0%}" for name, part in parts.items()))


def match(settings: Settings, out: Path) -> None:
    """From an empty cache, and with the roots and all validations."""
    start = time.perf_counter()

    def show(progress: Progress) -> None:
        print(f"{time.perf_counter() - start:.0f} s, step {progress.steps}: {progress.score.ratio:.3f}", flush=True)

    train(settings, out, callbacks=show)
    validation = ProofValidation(RootCache("hard-validation", splitting="moves"), settings.validation.max_work, cores())
    print(f"learned, without its guard: {validation.score(rsb.strategy_named('learned:guard=off')).ratio:.3f}")


def main() -> None:
    measures = {"rate": (rate, "small"), "match": (match, "proof")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    measure, preset = measures[flags.measure]
    with TemporaryDirectory() as folder:
        os.environ["RSB_CACHE_DIR"] = folder
        measure(with_changes(preset_settings(preset), {"seed": flags.seed}), Path(folder, "run"))


if __name__ == "__main__":
    main()
