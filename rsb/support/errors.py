"""The error that bad input raises."""


class InputError(ValueError):
    """Input that cannot be used. The message is one line that names the file, the place and the cause."""
