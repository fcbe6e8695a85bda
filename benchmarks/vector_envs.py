"""Steps a second of one worker process and of two, each with its roots already made."""

import time
from functools import partial

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv

from rsb.instances import load_suite
from rsb_agents import WorkerEnvs
from rsb_env import RootCache

INSTANCES, SECONDS = 6, 4


def make(cache: RootCache) -> gymnasium.Env:
    cache.fill()
    return gymnasium.make("rsb_env:Branching-v0", instances=cache, max_steps=32, dive=True)


def rate(envs: VecEnv) -> float:
    envs.seed(0)
    envs.reset()
    steps, start = 0, time.perf_counter()
    while time.perf_counter() < start + SECONDS:
        envs.step(np.zeros(envs.num_envs, int))
        steps += envs.num_envs
    speed = steps / (time.perf_counter() - start)
    envs.close()
    return speed


def main() -> None:
    for suite in "train", "train-cnn":
        maker = partial(make, RootCache(load_suite(suite)[:INSTANCES]))
        for name, (one, two) in (
            ("SubprocVecEnv", [rate(SubprocVecEnv([maker] * workers)) for workers in (1, 2)]),
            ("WorkerEnvs, 64 envs", [rate(WorkerEnvs(maker, 64, workers)) for workers in (1, 2)]),
        ):
            print(f"{suite}, {name}: {one:,.0f} with one worker, {two:,.0f} with two: {two / one:.2f} times")


if __name__ == "__main__":
    main()
