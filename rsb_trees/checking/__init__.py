"""Deciding the specifications of a model."""

from .exploration import START_FAILS
from .verdicts import verify_model

__all__ = ["START_FAILS", "verify_model"]
