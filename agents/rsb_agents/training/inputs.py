"""Digests of the files that a run's settings name."""

from collections.abc import Callable

import numpy as np

from rsb.instances import digest, instance_digests, is_built_in_suite, load_suite
from rsb.strategies import SHIPPED, policy_named
from rsb.support import code_of, is_plugin
from rsb_agents.settings import Settings, flat_settings, suite_names
from rsb_env import ESTIMATED_WORK

Inputs = dict[str, str]  # a digest for each setting that names files


def suite_digest(suite: str) -> str:
    """Of the instances in their order. Training uses neither their names nor their timeouts."""
    return digest("".join(instance_digests(load_suite(suite)).values()).encode())


def sampled(count: int, limit: int | None) -> np.ndarray:
    """The places of the instances that a run uses. A suite may list its networks in turn, so the first would not do."""
    return np.sort(np.random.default_rng(0).permutation(count)[:limit])


def inputs_of(settings: Settings, of_suite: Callable[[str], str] = suite_digest) -> Inputs:
    inputs = {name: digest(code_of(value)) for name, value in flat_settings(settings).items() if is_plugin(value)}
    if settings.start_from is not None:
        inputs["start_from"] = digest(policy_named(settings.start_from).file.read_bytes())
    if settings.env.menu is not None:
        inputs["env.menu"] = digest(repr(settings.env.offered).encode())
    for name, suite in ("env.suite", settings.env.suite), ("validation.suite", settings.validation.suite):
        inputs[name] = digest("".join(map(of_suite, suite_names(suite))).encode())
    return inputs


def reads_own_files(settings: Settings) -> bool:
    """If it does not, the settings alone say what a run was given."""
    suites = {*suite_names(settings.env.suite), *suite_names(settings.validation.suite)}
    is_ours = all(map(is_built_in_suite, suites)) and (settings.start_from or SHIPPED).lower() == SHIPPED
    return (
        not is_ours
        or settings.env.menu is not None
        or any(is_plugin(one) and one != ESTIMATED_WORK for one in flat_settings(settings).values())
    )
