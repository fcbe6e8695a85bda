"""The check of a numeric setting."""

import math

from rsb.support import InputError


def require_range(settings: object, least: float, most: float, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        if value is not None and not (least <= value <= most and math.isfinite(value)):
            wanted = f"at least {least}" if most == math.inf else f"from {least} to {most}"
            raise InputError(f"{name} must be {wanted}, not {value}")
