from .config import (
    config_file,
    flat_settings,
    layered_settings,
    nearest_preset,
    preset_settings,
    settings_parser,
    with_changes,
)
from .opening import OpeningSettings
from .options import options_of
from .pretraining import PretrainingSettings
from .ranges import require_range
from .schema import (
    CHECKPOINT_SECONDS,
    DEFAULT_ALGORITHM,
    WAITS,
    AgentSettings,
    EnvSettings,
    GraphSettings,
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
    "OpeningSettings",
    "PretrainingSettings",
    "Settings",
    "ValidationSettings",
    "as_yaml",
    "config_file",
    "flat_settings",
    "layered_settings",
    "nearest_preset",
    "options_of",
    "preset_settings",
    "read_yaml",
    "require_range",
    "settings_parser",
    "suite_names",
    "with_changes",
]
