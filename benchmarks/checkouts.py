"""Asking two checkouts the same question."""

from pathlib import Path


def exact_flags(checkout: Path) -> list[str]:
    """A checkout that has no choice of arithmetic is exact already, and would refuse the flag."""
    return ["--arithmetic", "exact"] if (checkout / "rsb/formats/arithmetic.py").exists() else []
