"""The command line of rsb-dataset."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rsb.support import Parser, exit_status, fraction, whole_number

from .flags import declare_arithmetic


def dataset_main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(description="Write a strategy's transitions, both successors included, as a Minari dataset.")
    add = parser.add_argument
    add("name", help="such as rsb/fsb-v0. It goes to MINARI_DATASETS_PATH, or else to ~/.minari/datasets")
    choose = parser.add_mutually_exclusive_group().add_argument
    choose("--branching", default="fsb", metavar="RULE", help="a heuristic, a policy or FILE.py:FUNCTION; default: fsb")
    choose("--strategy", metavar="NAME", help="play Proof-v0 with this strategy, such as schedule or learned")
    add("--tabular", action="store_true", help="play Tabular-v0, and keep each step's regret")
    add("--suite", help="a name, or the path of an instances.csv file; default: train, or tabular-train")
    add("--episodes", type=whole_number(1), metavar="N", help="default: one for each instance that needs a split")
    add("--max-steps", type=whole_number(1), default=200, metavar="N", help="in an episode; default: 200")
    add("--observation", choices=["shortlist", "all", "graph"], help="of Branching-v0; default: shortlist")
    add("--reward", help="a reward's name, or FILE.py:FUNCTION; default: the environment's own")
    add("--explore", type=fraction, default=0.0, metavar="SHARE", help="of steps at random; default: none")
    add("--seed", type=whole_number(0, 2**31), default=0, metavar="K", help="default: 0")
    declare_arithmetic(parser)
    flags = parser.parse_args(arguments)
    if flags.tabular and flags.strategy:
        parser.error("argument --tabular: not allowed with argument --strategy")
    flags.suite = flags.suite or ("tabular-train" if flags.tabular else "train")
    return exit_status(parser.prog, lambda: _run(flags), "nothing was written")


def _run(flags: argparse.Namespace) -> None:
    import gymnasium

    from rsb import load_kernels
    from rsb.instances import is_built_in_suite
    from rsb_env import write_dataset

    is_path = not is_built_in_suite(flags.suite.lower()) and Path(flags.suite).exists()
    suite = str(Path(flags.suite).absolute()) if is_path else flags.suite  # so that the env is recovered from anywhere
    if flags.strategy:
        name, defaults = "rsb_env:Proof-v0", ("moves", "metered_work")
    else:
        name, defaults = f"rsb_env:{'Tabular' if flags.tabular else 'Branching'}-v0", ("shortlist", "subproblems")
    options: Any = {"observation": flags.observation or defaults[0], "reward": flags.reward or defaults[1]}
    env = gymnasium.make(name, instances=suite, max_steps=flags.max_steps, arithmetic=flags.arithmetic, **options)
    load_kernels()
    dataset = write_dataset(
        flags.name,
        env,
        flags.strategy or flags.branching,
        episodes=flags.episodes,
        explore=flags.explore,
        seed=flags.seed,
        quiet=False,
    )
    print(f"{dataset.storage.data_path.parent}: {dataset.total_episodes} episodes, {dataset.total_steps} steps")
