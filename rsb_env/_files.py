"""Writing a file in one move, so that an interrupted run leaves the earlier one whole."""

from pathlib import Path


def replace_file(path: str | Path, content: str | bytes) -> None:
    partial = Path(f"{path}.partial")
    partial.write_bytes(content.encode() if isinstance(content, str) else content)
    partial.replace(path)
