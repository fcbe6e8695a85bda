"""Settings from YAML files and flags."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, get_type_hints

import yaml
from jsonargparse import ArgumentError, ArgumentParser, Namespace

from rsb_env._errors import InputError

from ._settings import Settings

_PACKAGE = Path(__file__).parent
_PRESETS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parents[1] / "configs"  # in a checkout


class _Loader(yaml.SafeLoader):
    """PyYAML itself keeps the last of two equal keys, and says nothing."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set[str]()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return node


def config_file(name: str | Path, kind: str = "") -> Path:
    """The file of that name, or else a preset: `paper` and `configs/paper.yaml` work outside a checkout too."""
    if Path(name).exists() and not Path(name).is_dir():
        return Path(name)
    presets = {path.stem: path for path in sorted((_PRESETS / kind).glob("*.yaml"))}
    for stem, path in presets.items():
        if Path(name) in (Path(stem), Path("configs", kind, path.name)):
            return path
    raise InputError(f"{name}: neither a file nor one of the presets {', '.join(presets)}")


def flat_settings(settings: Settings) -> dict[str, Any]:
    return dict(_flattened(asdict(settings)))


def settings_parser(**options: Any) -> ArgumentParser:
    parser = ArgumentParser(exit_on_error=False, **options)
    parser.add_class_arguments(Settings)
    return parser


def read_yaml(path: str | Path) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            content = yaml.load(file, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise InputError(f"{path}: not YAML in UTF-8") from None
    if not isinstance(content, dict | None):
        raise InputError(f"{path}: must hold `name: value` lines")
    return content or {}


def layered_settings(layers: Sequence[tuple[str, Mapping[str, Any]]]) -> Settings:
    """Lay mappings over the defaults, each under the name that its errors carry. Keys are nested or dotted."""
    parser = settings_parser()
    parsed, defaults = parser.get_defaults(), dict(parser.get_defaults().items())
    for source, layer in layers:
        for key, value in _flattened(layer):
            if value is None and any(name.startswith(f"{key}.") for name in defaults):
                continue  # a section whose lines are all comments
            if key not in defaults:
                raise InputError(f"{source}: no setting '{key}'")
            if value is None and defaults[key] is not None:
                raise InputError(f"{source}: {key} has no value")
            try:
                parsed[key] = parser.parse_object(Namespace({key: value}), defaults=False)[key]
            except ArgumentError as error:
                raise InputError(f"{source}: {key}: {' '.join(str(error).partition(':')[2].split())}") from None
    try:
        return _built(Settings, parsed)
    except InputError as error:
        raise InputError(f"{', '.join(source for source, layer in layers if layer)}: {error}") from None


def _flattened(layer: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in layer.items():
        if isinstance(value, Mapping) and len(prefix) < 100:  # YAML's aliases can make a mapping hold itself
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _built(kind: Any, parsed: Namespace) -> Any:
    kinds = get_type_hints(kind)
    values = {entry.name: parsed[entry.name] for entry in fields(kind)}
    return kind(**{name: _built(kinds[name], v) if isinstance(v, Namespace) else v for name, v in values.items()})
