"""All of a run's state between two rollouts, from which it goes on exactly as if it had never stopped.

An algorithm's memory can take gigabytes, so each checkpoint adds only its new entries, as a file of their own. The
state file names those that count, and is replaced last.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.vec_env import VecEnv

from rsb.support import InputError
from rsb_agents.algorithms import Algorithm, Memory, State, describer_of

from .episodes import LoggedEpisodes
from .stored import STATE_FILE, read_arrays, write_arrays


class Checkpoint:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self._folder, self._file, self._device = folder, folder / STATE_FILE, device
        self._about: dict[str, Any]
        self._arrays, self._about = read_arrays(self._file) if self._file.exists() else ({}, {})
        self._segments: list[list[int]] = self._about.get("segments", [])  # ranges of the states ever added

    @property
    def steps(self) -> int:
        """Of the checkpoint that was found; 0 if there was none."""
        return self._about.get("steps", 0)

    def part(self, name: str) -> dict[str, np.ndarray]:
        return {key.removeprefix(f"{name}/"): a for key, a in self._arrays.items() if key.startswith(f"{name}/")}

    def save(self, agent: Algorithm, env: VecEnv, steps: int, supervisor: dict[str, Any]) -> None:
        state = _exported(agent)
        self._folder.mkdir(exist_ok=True)
        memory: Memory | None = getattr(agent, "memory", None)
        segments = [] if memory is None else self._save_new_entries(memory)
        arrays: dict[str, Any] = {f"algorithm/{name}": array for name, array in state.arrays.items()}
        if encoder := describer_of(env).encoder:
            arrays |= {f"gcn/{name}": array for name, array in encoder.weights.items()}
        _, arrays["random/numpy"], *numpy_rest = np.random.get_state()  # Stable-Baselines3 samples with it
        arrays["random/torch"] = torch.get_rng_state().numpy()
        if hasattr(backend := getattr(torch, self._device.type, None), "get_rng_state"):
            arrays[self._own_generator] = backend.get_rng_state(self._device).numpy()  # type: ignore[union-attr]
        about = {
            "steps": steps,
            "algorithm": state.data,
            "numpy_random": numpy_rest,
            "episodes": env.env_method("position"),
            "segments": segments,
            "supervisor": supervisor,
        }
        write_arrays(self._file, arrays, about)
        self._segments = segments
        for stale in {*self._folder.glob("replay-*")} - {*map(self._segment_file, segments)}:
            stale.unlink()

    def restore(self, agent: Algorithm, env: LoggedEpisodes) -> dict[str, Any]:
        """Returns the supervisor's state."""
        about = self._about
        is_apart = "algorithm" in about  # earlier releases kept the algorithm's state beside the run's
        try:
            for index, episode in zip(range(env.num_envs), about["episodes"], strict=True):
                env.replay(index, episode)
            agent.restore_state(
                State(self.part("algorithm"), about["algorithm"]) if is_apart else State(self._arrays, about)
            )
        except (KeyError, RuntimeError, ValueError) as error:
            raise InputError(f"{self._file}: made with other code or instances, or another processor") from error
        memory: Memory | None = getattr(agent, "memory", None)
        if memory is not None:
            for segment in self._segments:
                memory.restore(segment[0], read_arrays(self._segment_file(segment))[0])
        position, has_gauss, gauss = about["numpy_random"]
        np.random.set_state(("MT19937", self._arrays["random/numpy"], position, has_gauss, gauss))
        torch.set_rng_state(torch.tensor(self._arrays["random/torch"]))
        if (state := self._arrays.get(self._own_generator)) is not None:
            torch.get_device_module(self._device).set_rng_state(torch.tensor(state), self._device)
        return about["supervisor"]

    @property
    def _own_generator(self) -> str:
        return f"random/{self._device.type}"

    def _save_new_entries(self, memory: Memory) -> list[list[int]]:
        oldest = max(memory.added - memory.buffer_size, 0)
        segments = [segment for segment in self._segments if segment[1] > oldest]
        if (first := segments[-1][1] if segments else oldest) < memory.added:
            segments.append([first, memory.added])
            write_arrays(self._segment_file(segments[-1]), memory.export(first))
        return segments

    def _segment_file(self, segment: list[int]) -> Path:
        return self._folder / f"replay-{segment[0]}-{segment[1]}.safetensors"


def _exported(agent: Algorithm) -> State:
    state, method = agent.export_state(), f"{type(agent).__name__}.export_state"
    if not isinstance(state, State):
        raise InputError(f"{method} must return a State, not {type(state).__name__}")
    for name, array in state.arrays.items():
        if not (isinstance(array, np.ndarray) and array.dtype.kind in "biuf"):
            raise InputError(f"{method}: '{name}' is not a NumPy array of numbers")
    try:
        json.dumps(state.data)
    except (TypeError, ValueError) as error:
        raise InputError(f"{method}: JSON cannot hold its data: {error}") from None
    return state
