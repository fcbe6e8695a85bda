"""A run's training environments, and how often each instance is drawn."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rsb.strategies.policies import Describer
from rsb_agents.algorithms import SearchVecEnv
from rsb_agents.settings import EnvSettings
from rsb_env import BranchingEnv, ProofEnv, Reward, RootCache, Rows, SearchEnv, TabularEnv


def env_maker(
    settings: EnvSettings, roots: RootCache, describer: Describer, reward: Reward
) -> Callable[..., SearchEnv]:
    """Its envs play whole episodes, unless it is given their limits."""
    if settings.is_proof:
        return partial(ProofEnv, roots, Rows(describer), reward, thinking=settings.thinking)
    return partial(TabularEnv if settings.is_tabular else BranchingEnv, roots, Rows(describer), reward)


def training_envs(
    settings: EnvSettings, roots: RootCache, describer: Describer, reward: Reward, threads: int
) -> SearchVecEnv:
    limits = {
        name: getattr(settings, name) for name in ("max_work", "max_opening_work", "short_share") if settings.is_proof
    }
    env = env_maker(settings, roots, describer, reward)(max_steps=settings.max_steps, dive=settings.dive, **limits)
    return SearchVecEnv(env, settings.copies, threads)


def instance_weights(
    settings: EnvSettings, suites: np.ndarray, progress: float, own: np.ndarray | None = None
) -> np.ndarray | None:
    """`suites` has the place of each instance's suite in the settings, and `progress` runs from 0 to 1.

    Within a suite the instances are drawn by their `own` weights.
    """
    if settings.weights is None:
        return own
    first, last = (np.divide(one, sum(one)) for one in (settings.weights, settings.final_weights or settings.weights))
    own = np.ones(len(suites)) if own is None else own
    return own * (first + progress * (last - first))[suites] / np.maximum(np.bincount(suites, own)[suites], 1e-300)
