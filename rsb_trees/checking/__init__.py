"""Deciding the specifications of a model."""

from .verdicts import verify_model

__all__ = ["verify_model"]
