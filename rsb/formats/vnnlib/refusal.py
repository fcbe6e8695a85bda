"""A cause for refusal, raised where the file's name is not known."""


class Refusal(Exception):
    """The reader turns this into an InputError. Whoever knows the line fills it in on the way up."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def quoted(token: str) -> str:
    """A token as a message shows it: short, and on one line."""
    if not token:
        return "the end of the file"
    return repr(token if len(token) <= 40 else token[:40] + "...")


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
