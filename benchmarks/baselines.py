"""The leaderboard's learning methods on `Proof-v1`: `tune` tries four settings of each, and `train` makes its seeds.

All learn the search on `hard-train`, with the same actor, features and planned opener. So each is frozen and charged
alike, and only the way of learning differs.
"""

import argparse
import time
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from rollout_imitation import RolloutImitation
from sb3_baselines import Ppo, Sac

from rsb_agents import preset_settings, train, with_changes
from rsb_agents.training import RunFolder

_SHARE_OF_A_TRIAL = 0.1  # of the steps
_RATE, _POLISH = "agent.learning_rate", "agent.options.polish"
_COMMON = {
    "env": {"suite": "hard-train", "weights": None},
    "opening.updates": 200,
    "validation": {"suite": "hard-validation", "limit": None, "rounds": 3},
}


class Baseline(NamedTuple):
    algorithm: str | type
    steps: int  # for ten minutes of one core
    settings: dict[str, Any]
    tuned: dict[str, tuple[Any, Any]]  # the two values that `tune` tries, with its choice first


BASELINES = {
    "lookahead-ac": Baseline("LookaheadAC", 380_000, {}, {_RATE: (3e-3, 1e-3), _POLISH: (0, 5000)}),
    "tree-dqn": Baseline(
        "TreeDQN", 310_000, {"agent.batch_size": 128, "agent.buffer_size": 100_000},
        {_RATE: (3e-3, 1e-3), "agent.options.advantage_scale": (0.03, 0.1)},
    ),
    "evolution": Baseline(
        "EvolutionStrategy", 12_500, {"env.copies": 1},
        {"agent.options.evolution_rate": (0.1, 0.03), "agent.options.evolution_spread": (1.0, 0.4)},
    ),
    "rollouts": Baseline(
        RolloutImitation, 47_000, {"env.copies": 1, "agent.batch_size": 128},
        {_RATE: (3e-3, 1e-3), "agent.options.rollout_work": (1e8, 3e7)},
    ),
    "maskable-ppo": Baseline(
        Ppo, 1_200_000, {"env.copies": 64, "env.dive": True}, {_RATE: (2e-4, 1e-3), "env.max_steps": (256, 48)}
    ),
    "stock-sac": Baseline(
        Sac, 500_000, {"env.copies": 32, "env.max_steps": 256, "agent.batch_size": 128, "agent.buffer_size": 50_000},
        {_RATE: (2e-4, 1e-3), "env.dive": (True, False)},
    ),
}  # fmt: skip


def run(baseline: Baseline, changes: dict[str, Any], out: Path) -> None:
    """A folder that is finished is kept."""
    ours, algorithm = preset_settings("learned"), baseline.algorithm
    name, kind = (algorithm, None) if isinstance(algorithm, str) else (algorithm.__name__, algorithm)
    settings = replace(ours, steps=baseline.steps, agent=replace(ours.agent, algorithm=name, options={}))
    for layer in _COMMON, baseline.settings, changes:
        settings = with_changes(settings, layer)
    began = time.process_time()
    score = train(settings, out, algorithm=kind, overwrite=True, resume=RunFolder(out).finished, workers=1)
    print(f"{out.name} {changes}: {score.ratio:.3f} in {(time.process_time() - began) / 60:.1f} minutes", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("tune", "train"))
    parser.add_argument("--methods", nargs="+", choices=BASELINES, default=list(BASELINES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("runs/baselines"))
    flags = parser.parse_args()
    for name in flags.methods:
        baseline = BASELINES[name]
        trials = [dict(zip(baseline.tuned, values, strict=True)) for values in product(*baseline.tuned.values())]
        if flags.step == "train":
            for seed in flags.seeds:
                run(baseline, trials[0] | {"seed": seed}, flags.out / f"{name}-{seed}")
            continue
        short = {"steps": round(_SHARE_OF_A_TRIAL * baseline.steps), "validation.rounds": 1}
        for trial in trials:
            polish = {_POLISH: round(_SHARE_OF_A_TRIAL * trial[_POLISH])} if _POLISH in trial else {}
            run(baseline, trial | short | polish, flags.out / "trials" / "-".join(map(str, (name, *trial.values()))))


if __name__ == "__main__":
    main()
