"""The text of some settings. Studies name folders by a digest of it, so a later setting's default must add nothing."""

from dataclasses import MISSING, fields
from typing import Any


def released_repr(settings: Any, *later: str) -> str:
    shown = []
    for entry in fields(settings):
        default = entry.default if entry.default_factory is MISSING else entry.default_factory()
        if (value := getattr(settings, entry.name)) != default or entry.name not in later:
            shown.append(f"{entry.name}={value!r}")
    return f"{type(settings).__name__}({', '.join(shown)})"
