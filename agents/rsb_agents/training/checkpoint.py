"""All of a run's state between two rollouts, from which it goes on exactly as if it had never stopped.

The replay buffer can take gigabytes, so each checkpoint adds only its new states, as a file of their own. The state
file names those that count, and is replaced last.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from rsb.support import InputError
from rsb_agents.algorithms import DualSuccessorSAC

from .stored import read_arrays, write_arrays

_STATE_FILE = "state.safetensors"


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / _STATE_FILE
        self._about: dict[str, Any]
        self._arrays, self._about = read_arrays(self._file) if self._file.exists() else ({}, {})
        self._segments: list[list[int]] = self._about.get("segments", [])  # ranges of the states ever added

    @property
    def steps(self) -> int:
        """Of the checkpoint that was found; 0 if there was none."""
        return self._about.get("steps", 0)

    def part(self, name: str) -> dict[str, np.ndarray]:
        return {key.removeprefix(f"{name}/"): a for key, a in self._arrays.items() if key.startswith(f"{name}/")}

    def save(self, agent: DualSuccessorSAC, supervisor: dict[str, Any]) -> None:
        buffer, networks = agent.replay_buffer, agent.policy
        self._folder.mkdir(exist_ok=True)
        oldest = max(buffer.added - buffer.buffer_size, 0)
        segments = [segment for segment in self._segments if segment[1] > oldest]
        if (first := segments[-1][1] if segments else oldest) < buffer.added:
            segments.append([first, buffer.added])
            write_arrays(self._segment_file(segments[-1]), buffer.export(first))

        arrays = {f"networks/{name}": tensor.numpy() for name, tensor in networks.state_dict().items()}
        for place, moments in networks.optimizer.state_dict()["state"].items():
            arrays |= {f"optimiser/{place}/{name}": tensor.numpy() for name, tensor in moments.items()}
        if encoder := networks.describer.encoder:
            arrays |= {f"gcn/{name}": array for name, array in encoder.weights.items()}
        _, arrays["random/numpy"], *numpy_rest = np.random.get_state()  # Stable-Baselines3 samples with it
        arrays["random/torch"] = torch.get_rng_state().numpy()
        about = {
            "steps": agent.num_timesteps,
            "updates": agent._n_updates,
            "actor_updates": agent.actor_updates,
            "agent_random": agent._random.bit_generator.state,
            "numpy_random": numpy_rest,
            "episodes": agent.env.env_method("recording"),
            "segments": segments,
            "supervisor": supervisor,
        }
        write_arrays(self._file, {name: np.array(array, order="C") for name, array in arrays.items()}, about)
        self._segments = segments
        for stale in {*self._folder.glob("replay-*")} - {*map(self._segment_file, segments)}:
            stale.unlink()

    def restore(self, agent: DualSuccessorSAC) -> dict[str, Any]:
        """Returns the supervisor's state."""
        about, networks, moments = self._about, agent.policy, dict[int, dict[str, torch.Tensor]]()
        for key, array in self.part("optimiser").items():
            place, name = key.split("/")
            moments.setdefault(int(place), {})[name] = torch.tensor(array)
        try:
            networks.load_state_dict({name: torch.tensor(array) for name, array in self.part("networks").items()})
            networks.optimizer.load_state_dict(networks.optimizer.state_dict() | {"state": moments})
            for env, episode in zip(range(agent.n_envs), about["episodes"], strict=True):
                agent.env.env_method("replay", episode, indices=env)
        except (RuntimeError, ValueError):
            raise InputError(f"{self._file}: made with other code or instances, or another processor") from None
        for segment in self._segments:
            agent.replay_buffer.restore(segment[0], read_arrays(self._segment_file(segment))[0])
        observations = agent.env.env_method("_observation")
        agent._last_obs = {key: np.stack([one[key] for one in observations]) for key in observations[0]}
        agent.num_timesteps, agent._n_updates = about["steps"], about["updates"]
        agent.actor_updates = about.get("actor_updates", about["updates"])  # release 0.1.0 did not count them
        agent._random.bit_generator.state = about["agent_random"]
        position, has_gauss, gauss = about["numpy_random"]
        np.random.set_state(("MT19937", self._arrays["random/numpy"], position, has_gauss, gauss))
        torch.set_rng_state(torch.tensor(self._arrays["random/torch"]))
        return about["supervisor"]

    def _segment_file(self, segment: list[int]) -> Path:
        return self._folder / f"replay-{segment[0]}-{segment[1]}.safetensors"
