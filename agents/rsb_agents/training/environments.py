"""A run's training environments, in this process or in workers."""

from collections.abc import Callable
from functools import cache, partial

from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from threadpoolctl import threadpool_limits

from rsb.strategies.policies import Describer
from rsb_agents.settings import EnvSettings
from rsb_env import BranchingEnv, ProofEnv, Reward, RootCache, Rows, SearchEnv

from .worker_envs import WorkerEnvs


def env_maker(
    settings: EnvSettings, roots: RootCache, describer: Describer, reward: Reward
) -> Callable[..., SearchEnv]:
    """Its envs play whole episodes, unless it is given their limits."""
    if settings.is_proof:
        return partial(ProofEnv, roots, Rows(describer), reward, thinking=settings.thinking)
    return partial(BranchingEnv, roots, Rows(describer), reward)


def training_envs(
    settings: EnvSettings, roots: RootCache, describer: Describer, reward: Reward, workers: int
) -> VecEnv:
    limits = {"max_work": settings.max_work, "short_share": settings.short_share} if settings.is_proof else {}
    make = partial(
        env_maker(settings, roots, describer, reward), max_steps=settings.max_steps, dive=settings.dive, **limits
    )
    if workers == 1:
        return DummyVecEnv([make] * settings.copies)
    return WorkerEnvs(partial(_in_worker, make, roots), settings.copies, workers)


def _in_worker(make: Callable[[], SearchEnv], roots: RootCache) -> SearchEnv:
    _prepare_worker(roots)
    return make()


@cache
def _prepare_worker(roots: RootCache) -> None:
    threadpool_limits(1)  # sums then have the order that they have in the main process
    roots.fill()  # in the middle of training, each worker's roots would hold up all the others
