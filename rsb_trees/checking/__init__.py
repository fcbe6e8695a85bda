"""Deciding the specifications of a model."""

from .traces import Runner
from .verdicts import verify_model
