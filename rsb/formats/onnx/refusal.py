"""How the importer says no."""


class Refusal(Exception):
    """A cause, to which callers add the node and the file."""
