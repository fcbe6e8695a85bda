"""An algorithm's own settings, which `agent.options` holds by name."""

from dataclasses import MISSING, fields
from typing import Any, TypeVar, get_args, get_type_hints

from jsonargparse import ArgumentError, ArgumentParser

from rsb.support import InputError

from .schema import AgentSettings

OPTIONS_PREFIX = "agent.options."
_Options = TypeVar("_Options")


def options_of(settings: AgentSettings, kind: type[_Options]) -> _Options:
    """Returns `settings.options` as an instance of the dataclass `kind`, whose defaults fill the rest.

    Raises:
        InputError: An option is unknown, missing or of the wrong type, or the dataclass refuses its value.
    """
    declared, hints = {entry.name: entry for entry in fields(kind)}, get_type_hints(kind)  # type: ignore[arg-type]
    for name in sorted(settings.options.keys() - declared.keys()):
        raise InputError(f"no setting '{OPTIONS_PREFIX}{name}'; the algorithm has {', '.join(declared) or 'none'}")
    for name, entry in declared.items():
        if entry.default is MISSING and entry.default_factory is MISSING and name not in settings.options:
            raise InputError(f"{OPTIONS_PREFIX}{name} has no default, so it must be given")
    values = {name: _checked(name, value, hints[name]) for name, value in settings.options.items()}
    try:
        return kind(**values)
    except (InputError, ValueError) as error:
        raise InputError(f"agent.options: {error}") from None


def _checked(name: str, value: Any, hint: Any) -> Any:
    kinds = get_args(hint) or (hint,)
    if value is None and type(None) not in kinds:
        raise InputError(f"{OPTIONS_PREFIX}{name} has no value")
    if isinstance(value, float) and value.is_integer() and int in kinds:
        return int(value)  # 1e5 serves as a whole number, as in the other settings
    parser = ArgumentParser(exit_on_error=False)
    parser.add_argument("--value", type=hint)
    try:
        return parser.parse_object({"value": value})["value"]
    except ArgumentError as error:
        raise InputError(f"{OPTIONS_PREFIX}{name}: {' '.join(str(error).partition(':')[2].split())}") from None
