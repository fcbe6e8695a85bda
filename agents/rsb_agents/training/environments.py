"""A run's training environments, in this process or in workers."""

from collections.abc import Callable
from functools import cache, partial

from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from threadpoolctl import threadpool_limits

from rsb.strategies.policies import Describer
from rsb_agents.settings import EnvSettings
from rsb_env import BranchingEnv, Reward, RootCache, Rows

from .worker_envs import WorkerEnvs


def training_envs(
    settings: EnvSettings, roots: RootCache, describer: Describer, reward: Reward, workers: int
) -> VecEnv:
    make = partial(BranchingEnv, roots, Rows(describer), reward, settings.max_steps, settings.dive)
    if workers == 1:
        return DummyVecEnv([make] * settings.copies)
    return WorkerEnvs(partial(_in_worker, make, roots), settings.copies, workers)


def _in_worker(make: Callable[[], BranchingEnv], roots: RootCache) -> BranchingEnv:
    _prepare_worker(roots)
    return make()


@cache
def _prepare_worker(roots: RootCache) -> None:
    threadpool_limits(1)  # sums then have the order that they have in the main process
    roots.fill()  # in the middle of training, each worker's roots would hold up all the others
