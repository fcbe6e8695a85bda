"""Settings from YAML files and flags."""

import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_type_hints

from jsonargparse import ArgumentError, ArgumentParser, Namespace

from rsb.support import InputError
from rsb_env import upgraded_reward

from .options import OPTIONS_PREFIX
from .schema import Settings
from .yaml_files import read_yaml as read_yaml

_PACKAGE = Path(__file__).parents[1]
_PRESETS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parents[1] / "configs"  # in a checkout
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


class _Parser(ArgumentParser):
    """Reads the value of a flag as that of a file. jsonargparse would read it as YAML 1.1."""

    def parse_args(self, args: Sequence[str] | None = None, *rest: Any, **options: Any) -> Namespace:  # type: ignore[override]
        words = list(sys.argv[1:] if args is None else args)
        for place, word in enumerate(words):
            flag, joined, text = word.partition("=")
            is_setting = flag.startswith(f"--{OPTIONS_PREFIX}") or (flag.startswith("--") and flag[2:] in _kinds())
            if is_setting and joined:
                words[place] = f"{flag}={_flag_text(flag[2:], text)}"
            elif is_setting and place + 1 < len(words):
                words[place + 1] = _flag_text(flag[2:], words[place + 1])
        return super().parse_args(words, *rest, **options)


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


def with_changes(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """Returns the settings with other values for some dotted keys, such as `{"agent.width": 64}`."""
    return layered_settings([("the changes", flat_settings(settings) | dict(_flattened(changes)))])


def preset_settings(name: str | Path) -> Settings:
    """Returns the settings of a preset, or of a config file."""
    return layered_settings([(str(file := config_file(name)), read_yaml(file))])


def nearest_preset(settings: Settings) -> tuple[str | None, dict[str, Any]]:
    """The preset from which the fewest settings differ, or None for the defaults, and those that do."""
    flat = flat_settings(settings)
    differences = {
        name: {key: value for key, value in flat.items() if key not in preset or value != preset[key]}
        for name, preset in _flat_presets().items()
    }
    return min(differences.items(), key=lambda pair: len(pair[1]))


@cache
def _flat_presets() -> dict[str | None, dict[str, Any]]:
    defaults = flat_settings(Settings())
    presets: dict[str | None, dict[str, Any]] = {None: defaults}
    for path in sorted(_PRESETS.glob("*.yaml")):
        with suppress(InputError):  # a user's broken file among the presets must not stop another run
            given = {key: _typed(str(path), key, value) for key, value in _flattened(read_yaml(path))}
            presets[path.stem] = defaults | given
    return presets


def settings_parser(**options: Any) -> ArgumentParser:
    parser = _Parser(exit_on_error=False, **options)
    parser.add_class_arguments(Settings)
    return parser


def layered_settings(layers: Sequence[tuple[str, Mapping[str, Any]]]) -> Settings:
    """Lay mappings over the defaults, each under the name that its errors carry. Keys are nested or dotted."""
    parser = settings_parser()
    parsed, defaults, options = parser.get_defaults(), flat_settings(Settings()), dict[str, Any]()
    for source, layer in layers:
        seen = set[str]()
        for key, value in _flattened(_upgraded(source, layer)):
            if value is None and any(name.startswith(f"{key}.") for name in (*defaults, OPTIONS_PREFIX)):
                continue  # a section whose lines are all comments
            if f"{key}." == OPTIONS_PREFIX:
                raise InputError(f"{source}: {key} must hold `name: value` lines")
            if key not in defaults and not key.startswith(OPTIONS_PREFIX):
                raise InputError(f"{source}: no setting '{key}'")
            if key in seen:
                raise InputError(f"{source}: '{key}' is given twice, nested and dotted")
            seen.add(key)
            value = upgraded_reward(value) if key == "env.reward" else _typed(source, key, value)
            if key.startswith(OPTIONS_PREFIX):  # only the algorithm knows their types
                options[key.removeprefix(OPTIONS_PREFIX)] = value
                continue
            if value is None and defaults[key] is not None:
                raise InputError(f"{source}: {key} has no value")
            try:
                parsed[key] = parser.parse_object(Namespace({key: value}), defaults=False)[key]
            except ArgumentError as error:
                raise InputError(f"{source}: {key}: {' '.join(str(error).partition(':')[2].split())}") from None
    parsed["agent.options"] = dict(sorted(options.items()))
    try:
        return _built(Settings, parsed)
    except InputError as error:
        raise InputError(f"{', '.join(source for source, layer in layers if layer)}: {error}") from None


def _upgraded(source: str, layer: Mapping[str, Any]) -> Mapping[str, Any]:
    """Format 1 knew only exact arithmetic."""
    is_first = _typed(source, "format", layer.get("format")) == 1
    return {"arithmetic": "exact", **layer, "format": 2} if is_first else layer


@cache
def _kinds(section: Any = Settings, prefix: str = "") -> dict[str, tuple[Any, ...]]:
    """The types that each dotted key takes."""
    kinds: dict[str, tuple[Any, ...]] = {}
    for name, kind in get_type_hints(section).items():
        if is_dataclass(kind):
            kinds |= _kinds.__wrapped__(kind, f"{prefix}{name}.")
        else:
            kinds[prefix + name] = (int,) if kind == Literal[2] else get_args(kind) or (kind,)
    return kinds


def _typed(source: str, key: str, value: Any) -> Any:
    """Text as the Boolean or the number that its setting takes. A leading zero does not make a number octal."""
    if key.startswith(OPTIONS_PREFIX) and isinstance(value, str) and _NUMBER.fullmatch(value):
        return int(value) if value.lstrip("+-").isdecimal() else float(value)
    kinds = _kinds().get(key, ())
    if not isinstance(value, str) or not {bool, int, float} & {*kinds}:
        return value
    if value.lower() in ("null", "~", ""):
        return None
    with suppress(KeyError, ValueError):
        if bool in kinds:
            return _BOOLEANS[value.lower()]
        with suppress(ValueError):
            return int(value, 0 if value.startswith(("0x", "0o")) else 10)
        number = float(value)
        if float in kinds or number.is_integer():
            return number if float in kinds else int(number)
    wanted = "true or false" if bool in kinds else "a number" if float in kinds else "a whole number"
    raise InputError(f"{source}: {key} must be {wanted}, not {value!r}")


def _flag_text(key: str, text: str) -> str:
    value = _typed("the flags", key, text)
    return value if isinstance(value, str) else json.dumps(value)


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
