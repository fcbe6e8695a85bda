"""Generators of networks and of hard instances on them. They fit networks, and so load torch."""

from .drawing import draw_instances, generate
from .questions import write_member
