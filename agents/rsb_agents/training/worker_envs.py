"""A vector env with many envs in each worker process.

A step takes a fraction of a millisecond and varies tenfold, so with one env to a process the workers mostly wait for
each other and for messages. A batch evens the steps out and shares one message.
"""

import multiprocessing
import signal
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from stable_baselines3.common.vec_env.base_vec_env import CloudpickleWrapper, VecEnvIndices

from rsb.support import InputError

_SECONDS_TO_CLOSE = 5


class WorkerEnvs(VecEnv):
    """`count` envs from `make`, shared out among `workers` processes. It steps as a `DummyVecEnv` of them would."""

    def __init__(self, make: Callable[[], gymnasium.Env], count: int, workers: int) -> None:
        if not 1 <= workers <= count:
            raise InputError(f"workers must be from 1 to the {count} envs, not {workers}")
        context = multiprocessing.get_context("spawn")
        self._shares = [range(count * k // workers, count * (k + 1) // workers) for k in range(workers)]
        self._pipes, self._processes = [], []
        for share in self._shares:
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, CloudpickleWrapper(make), len(share)), daemon=True)
            process.start()
            theirs.close()
            self._pipes.append(ours)
            self._processes.append(process)
        self.num_envs, self.closed = count, False
        try:
            spaces = [self.get_attr(name)[0] for name in ("observation_space", "action_space")]  # all start at once
        except BaseException:
            self.close()
            raise
        super().__init__(count, *spaces)

    def reset(self) -> Any:
        for pipe, share in zip(self._pipes, self._shares, strict=True):
            pipe.send(("restart", (self._seeds[share.start], self._options[share.start : share.stop])))
        self._reset_seeds()
        self._reset_options()
        observations, infos = zip(*_answers(self._pipes), strict=True)
        self.reset_infos = [info for share in infos for info in share]
        return _joined(observations)

    def step_async(self, actions: np.ndarray) -> None:
        for pipe, share in zip(self._pipes, self._shares, strict=True):
            pipe.send(("advance", (actions[share.start : share.stop],)))

    def step_wait(self) -> Any:
        observations, rewards, dones, infos, reset_infos = zip(*_answers(self._pipes), strict=True)
        self.reset_infos = [info for share in reset_infos for info in share]
        return _joined(observations), _joined(rewards), _joined(dones), [info for share in infos for info in share]

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()
        for process in self._processes:
            process.join(_SECONDS_TO_CLOSE)
            process.terminate()  # it may be in the middle of a long request that nobody waits for
            process.join()
        self.closed = True

    def get_images(self) -> Sequence[np.ndarray | None]:
        if self.render_mode != "rgb_array":
            warnings.warn(f"The render mode is {self.render_mode}, but images need rgb_array.", stacklevel=2)
            return [None] * self.num_envs
        return self.env_method("render")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._ask("get_attr", indices, attr_name)

    def has_attr(self, attr_name: str) -> bool:
        """Asked in the workers, because fetching a method would copy its whole env."""
        for pipe in self._pipes:
            pipe.send(("has_attr", (attr_name,)))
        return all(_answers(self._pipes))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._ask("set_attr", indices, attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        return self._ask("env_method", indices, method_name, *arguments, **keywords)

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return self._ask("env_is_wrapped", indices, wrapper_class)

    def call_each(self, method_name: str, calls: Sequence[tuple[int, tuple[Any, ...]]]) -> list[Any]:
        """Calls a method for each pair of an env's index and arguments, in all workers at the same time."""
        return self._spread("env_method", [(index, (method_name, *arguments)) for index, arguments in calls], {})

    def _ask(self, method: str, indices: VecEnvIndices, *arguments: Any, **keywords: Any) -> list[Any]:
        return self._spread(method, [(index, arguments) for index in self._get_indices(indices)], keywords)

    def _spread(self, method: str, calls: list[tuple[int, tuple[Any, ...]]], keywords: dict[str, Any]) -> list[Any]:
        indices = [range(self.num_envs)[index] for index, _ in calls]  # negative or too large, as in a list
        asked = {}
        for pipe, share in zip(self._pipes, self._shares, strict=True):
            if places := [place for place, index in enumerate(indices) if index in share]:
                own = [(indices[place] - share.start, calls[place][1]) for place in places]
                pipe.send(("answer_each", (method, own, keywords)))
                asked[pipe] = places
        found: dict[int, Any] = {}
        for places, answers in zip(asked.values(), _answers(asked), strict=True):
            found.update(zip(places, answers, strict=True))
        return [found[place] for place in range(len(calls))]


class _Share(DummyVecEnv):
    def restart(self, seed: int | None, options: list[dict[str, Any]]) -> tuple[Any, list[dict[str, Any]]]:
        if seed is not None:
            self.seed(seed)
        self.set_options(options)
        return self.reset(), self.reset_infos

    def advance(self, actions: np.ndarray) -> tuple[Any, ...]:
        return *self.step(actions), self.reset_infos

    def answer_each(self, method: str, calls: list[tuple[int, tuple[Any, ...]]], keywords: dict[str, Any]) -> list[Any]:
        answers = (getattr(self, method)(*arguments, indices=index, **keywords) for index, arguments in calls)
        return [answer and answer[0] for answer in answers]  # set_attr gives no list


def _serve(pipe: Connection, make: CloudpickleWrapper, count: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    envs = None
    with suppress(EOFError, ConnectionError):  # the parent has closed its end
        while True:
            method, arguments = pipe.recv()
            try:
                envs = envs or _Share([make.var] * count)
                pipe.send(getattr(envs, method)(*arguments))
            except Exception as error:
                pipe.send(error)
    if envs:
        envs.close()


def _answers(pipes: Iterable[Connection]) -> list[Any]:
    try:
        answers = [pipe.recv() for pipe in pipes]  # all of them, so that an error leaves none unread
    except (EOFError, ConnectionError):
        raise InputError(
            'a worker process died; it may lack memory, or your script may lack `if __name__ == "__main__":`'
        ) from None
    for answer in answers:
        if isinstance(answer, Exception):
            raise answer
    return answers


def _joined(parts: tuple[Any, ...]) -> Any:
    if isinstance(parts[0], dict):
        return type(parts[0])((key, np.concatenate([part[key] for part in parts])) for key in parts[0])
    return np.concatenate(parts)
