"""The planned opening of a run: the opener, and where and how often the agent's episodes start."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsb.instances import Instance
from rsb.strategies.policies import Policy, load_policy
from rsb.support import InputError, progress_bar
from rsb_agents.planning import distil, opener_describer, plans_of, regrets
from rsb_agents.settings import Settings

from .stored import OPENER_FILE, STARTS_FILE, read_arrays, write_arrays


class PlannedOpening(NamedTuple):
    opener: Policy
    paths: list[list[list[int]] | None]  # for each instance, the rebounds before its search
    weights: np.ndarray

    def save(self, folder: Path) -> None:
        self.opener.save(folder / OPENER_FILE)
        write_arrays(folder / STARTS_FILE, {"weights": self.weights}, {"paths": self.paths})

    @classmethod
    def load(cls, folder: Path) -> "PlannedOpening":
        arrays, about = read_arrays(folder / STARTS_FILE)
        return cls(load_policy(folder / OPENER_FILE), about["paths"], arrays["weights"])


def planned_opening(
    settings: Settings, instances: Sequence[Instance], start: Policy | None, workers: int, say: Callable[[str], None],
    quiet: bool,
) -> PlannedOpening:  # fmt: skip
    if (menu := settings.env.offered).fixed_opening:
        raise InputError(f"{settings.env.menu}: opening.planned needs a menu with no fixed opening")
    describer = opener_describer(menu.changed(dearest=1e18))
    searcher, first = (replace(start, opener=None), start.opener) if start else (None, None)
    with progress_bar("Plans", len(instances), quiet) as advance:
        plans = plans_of(instances, describer, searcher, settings.opening.max_work, workers, advance)
    made = list(filter(None, plans))
    if not any(plan.search for plan in made):
        raise InputError(f"none of the {len(plans)} training instances has a search within opening.max_work")
    opener = distil(made, describer, settings.opening, settings.seed, first)
    say(f"the opener takes {np.exp(regrets(opener, made).mean()):.3f} of the least cost on {len(made)} plans")
    paths = [plan.path.tolist() if plan and plan.search else None for plan in plans]
    return PlannedOpening(opener, paths, np.array([plan.weight if plan else 0.0 for plan in plans]))
