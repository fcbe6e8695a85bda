"""A user's options on how to take their data."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal


@dataclass(frozen=True)
class Reading:
    """Each field is the flag of that name."""

    inputs: str | None = None
    labels: Sequence[str] = ()
    ignore: Sequence[str] = ()
    mean: Sequence[float] = (0.0,)
    deviation: Sequence[float] = (1.0,)
    standardise: bool = False
    task: Literal["classification", "regression"] | None = None
    threshold: float | None = None
    tolerance: Sequence[float] = ()
    scale: Sequence[float] = ()
    no_clip: bool = False

    def given(self) -> dict[str, Any]:
        """The flags that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {
            f"--{field.name.replace('_', '-')}": value
            for field, value in values
            if (tuple(value) if isinstance(value, list) else value) != field.default
        }
