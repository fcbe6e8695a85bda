"""How the importer says no."""

_LONGEST_MESSAGE = 500


class Refusal(Exception):
    """A cause, to which callers add the node and the file."""


def one_line(error: Exception) -> str:
    """The error as printable text: names in a damaged file, and onnxruntime's messages, can hold anything."""
    text = " ".join(str(error).split()) or type(error).__name__
    if len(text) > _LONGEST_MESSAGE:
        text = text[:_LONGEST_MESSAGE] + "..."
    return "".join(character if character.isprintable() else "?" for character in text)
