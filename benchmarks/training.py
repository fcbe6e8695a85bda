"""How fast the default agent trains: its steps a second, and the time until it matches the strategy `learned`."""

import argparse
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from rates import timing
from stable_baselines3.common.callbacks import BaseCallback

import rsb
from rsb import stepping
from rsb.jobs import cores
from rsb.strategies.policies import score_sets
from rsb_agents import Settings, preset_settings, train, with_changes
from rsb_agents.training.validation import ProofValidation
from rsb_env import RootCache

PRODUCTS = "aten::bmm", "aten::baddbmm", "aten::mm", "aten::addmm"
PROFILED_STEPS = 12_800


class Clock(BaseCallback):
    def _on_training_start(self) -> None:
        self._start = time.perf_counter()

    def _on_step(self) -> bool:
        self.seconds = time.perf_counter() - self._start
        return True


def rate(settings: Settings, out: Path) -> None:
    """Only steps with two or more actions count. The time runs from the first step to the last, in a first run."""
    clock = Clock()
    score = train(with_changes(settings, {"validation.rounds": 1}), out, callbacks=clock)
    agent: Any = clock.model
    print(f"{agent.decisions / clock.seconds:,.0f} steps a second on {cores()} threads, for {clock.seconds:.0f} s")
    print(f"they are {agent.decisions / agent.num_timesteps:.0%} of all steps, and the ratio ends at {score.ratio:.2f}")
    print(f"one update on {settings.agent.batch_size} states for {agent.decisions / agent.actor_updates:.0f} of them")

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
    """A whole run from an empty cache, with a token validation. Its last policy is then scored on all instances."""
    start = time.perf_counter()
    train(with_changes(settings, {"validation": {"limit": 4, "rounds": 1}}), out)
    print(f"{time.perf_counter() - start:.0f} s on {cores()} threads")
    validation = ProofValidation(RootCache("hard-validation", splitting="moves"), settings.validation, cores())
    for name in out, "learned":
        print(
            f"{Path(name).name}: {validation.score(rsb.strategy_named(name)).ratio:.3f} of the schedule's search work"
        )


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
