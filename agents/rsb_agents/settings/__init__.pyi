from .config import config_file, flat_settings, layered_settings, settings_parser
from .schema import (
    CHECKPOINT_SECONDS,
    DEFAULT_ALGORITHM,
    WAITS,
    AgentSettings,
    EnvSettings,
    GraphSettings,
    PretrainingSettings,
    Settings,
    ValidationSettings,
    suite_names,
)
from .yaml_files import as_yaml, read_yaml

__all__ = [
    "CHECKPOINT_SECONDS",
    "DEFAULT_ALGORITHM",
    "WAITS",
    "AgentSettings",
    "EnvSettings",
    "GraphSettings",
    "PretrainingSettings",
    "Settings",
    "ValidationSettings",
    "as_yaml",
    "config_file",
    "flat_settings",
    "layered_settings",
    "read_yaml",
    "settings_parser",
    "suite_names",
]
