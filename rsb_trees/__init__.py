"""Behaviour trees with neural leaves: reading, running, checking and exporting them."""

__all__: list[str] = []
