"""The default agent's networks, with a `save` and a `load` that use no pickle."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Self

import torch
from gymnasium import spaces

from rsb.strategies.features import OwnCode
from rsb.support import InputError, is_plugin
from rsb_agents.networks import ActorCritics
from rsb_agents.settings import AgentSettings, layered_settings
from rsb_env import Rows

from .archive import Archive, Place, read_archive, write_archive
from .devices import checked_device


class SavedNetworks(ActorCritics):
    def save(self, path: Place) -> None:
        """Writes the actor and the critics, and the frozen actor beside them."""
        arrays = {f"networks/{name}": weight.cpu().numpy() for name, weight in self.state_dict().items()}
        write_archive(path, "networks", {"settings": asdict(self._settings)}, arrays, self.freeze())

    @classmethod
    def load(
        cls,
        path: Place,
        device: torch.device | str = "cpu",
        *,
        network: str | None = None,
        own_features: str | None = None,
        heuristic: str | None = None,
    ) -> Self:
        """Reads what `save` or the agent's `save` wrote. A file runs no code, so name any of your own again."""
        archive = read_archive(path, "networks", "agent")
        settings, describer = settings_in(archive, network), archive.policy(OwnCode(own_features, heuristic)).describer
        rows = Rows(describer)
        networks = cls(rows.space, spaces.Discrete(rows.actions), lambda _: settings.learning_rate, settings, describer)
        networks.take_weights(archive)
        return networks.to(checked_device(device))

    def take_weights(self, archive: Archive) -> None:
        weights = {
            name.removeprefix("networks/"): torch.tensor(array)
            for name, array in archive.arrays.items()
            if name.startswith("networks/")
        }
        if {name: w.shape for name, w in weights.items()} != {name: w.shape for name, w in self.state_dict().items()}:
            raise InputError(f"{archive.name}: not the weights of an agent with these settings and this observation")
        self.load_state_dict(weights)


def settings_in(archive: Archive, network: str | None, changes: Mapping[str, Any] | None = None) -> AgentSettings:
    """The actor's class is taken from the caller alone, because a file must not make code run."""
    stored: Any = archive.about.get("settings")
    if not isinstance(stored, dict):
        raise InputError(f"{archive.name}: damaged: it has no settings")
    if network is None and is_plugin(stored.get("network")):
        raise InputError(f"{archive.name}: made with the actor {stored['network']}; to run it, pass it as network=")
    stored = stored | dict(changes or {}) | {"network": network or stored.get("network", "set")}
    # Only a whole run ties the pointer network to an observation; here the saved policy says which it is.
    return layered_settings([(archive.name, {"agent": stored, "env.observation": "graph"})]).agent
