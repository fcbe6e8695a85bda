"""The competition's instance lists and result files."""

import ast
import csv
import io
import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rsb.support import InputError, replace_file, writing

if TYPE_CHECKING:
    from .assignment import Assignment

_VERDICTS = ("sat", "unsat", "timeout", "unknown", "error")
_DELIMITERS = ",;\t"
_COLUMN_WORDS = (("net", "onnx", "model"), ("spec", "vnnlib", "vnn-lib", "prop"), ("time", "sec", "limit"))
_NETWORK_LIST = re.compile(r"""\s*(\[\s*[(\[]\s*['"].*\])""")
_OTHER_TIME_UNIT = re.compile(r"(?<![a-z])(ms|millisec[a-z]*|min(ute)?s?|h|hours?)(?![a-z])", re.IGNORECASE)
_FILE_NAME = re.compile(r"[\w)]\.(?:onnx|vnnlib)\b", re.IGNORECASE)  # and not the bare suffix of "Network (.onnx)"
_TWO_WORDS = re.compile(r"\w \w")
_DURATION = re.compile(r"\d+(:\d+)*([.,]\d+)? ?[a-z]*", re.IGNORECASE)
_HASHED_VALUE = re.compile(r"#\w[\w/]*[!?]?")  # a row's number, or a spreadsheet's #N/A
_WINDOWS_ROOT = re.compile(r"""(^|['"])([A-Za-z]:[\\/]|\\)""")


@dataclass(frozen=True)
class ListedInstance:
    network: Path | Mapping[str, Path]  # several by the names that the specification declares
    specification: Path
    timeout: float  # seconds


@dataclass(frozen=True)
class _Header:
    delimiter: str
    names: list[str]
    columns: list[int]  # of network, specification and timeout

    def pick(self, line: str) -> list[str]:
        cells = _cells(line, self.delimiter)
        if len(cells) == len(self.names):
            return [cells[column] for column in self.columns]
        if self.columns == [0, 1, 2] and not any(self.names[3:]):
            return _fields(line)
        raise ValueError(f"expected {len(self.names)} fields as in the header, found {len(cells)}")


def read_instance_list(path: str | Path) -> list[ListedInstance]:
    """Reads rows of network, specification and timeout. The files that they name need not exist."""
    path = Path(path)
    folder, instances = path.parent, list[ListedInstance]()
    header: _Header | None = None
    for number, line in enumerate(_read_text(path).split("\n"), start=1):
        try:
            if listed := _NETWORK_LIST.match(line):  # without the quotes that its commas need
                line = '"' + listed[1].replace('"', '""') + '"' + line[listed.end() :]
            fields, has_begun = _fields(line), bool(header or instances)
            if not fields:
                continue
            if _is_comment(fields, folder):
                if not has_begun and not any(_TWO_WORDS.search(field) for field in fields):
                    header = _header(line)  # NumPy writes its header as a comment
            elif not any(map(_is_duration, fields)) and not _names_files(fields, folder) and (found := _header(line)):
                header = found
            elif fields[-3:] == ["0", "1", "2"]:  # pandas' header
                continue
            elif has_begun:
                instances.append(_instance(header.pick(line) if header else fields, folder))
            elif first := _first_instance(fields, folder):
                instances.append(first)
        except (ValueError, csv.Error) as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if not instances:
        raise InputError(f"{path}: lists no instances; expected rows of network, specification, timeout")
    return instances


def write_instance_list(path: str | Path, instances: Iterable[ListedInstance]) -> None:
    """Writes the competition's form: no header, and paths relative to the list."""
    folder = Path(path).parent.resolve()
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    for instance in instances:
        if isinstance(instance.network, Mapping):
            network = repr([(name, _relative_name(file, folder)) for name, file in instance.network.items()])
        else:
            network = _relative_name(instance.network, folder)
        names = network, _relative_name(instance.specification, folder)
        writer.writerow([*names, np.format_float_positional(float(instance.timeout), trim="-")])
    replace_file(path, text.getvalue())


def named_networks(field: str, folder: Path) -> dict[str, Path] | None:
    """Reads the competition's `[('f', 'a.onnx'), ('g', 'b.onnx')]`; None for a plain path. Raises ValueError."""
    if not _NETWORK_LIST.match(field):
        return None
    try:
        pairs = ast.literal_eval(re.sub(r"""\\\\|\\(?!['"])""", r"\\\\", field.strip()))  # onnx\net has no newline
        files = {name: _located(file, folder) for name, file in pairs}
        if len(files) == len(pairs) and all(isinstance(name, str) for name in files):
            return files
    except (SyntaxError, ValueError, TypeError, AttributeError, MemoryError, RecursionError):
        pass
    raise ValueError("several networks must be listed as [('f', 'a.onnx'), ('g', 'b.onnx')], each name once")


def written_tensor(name: str, element_type: str, values: np.ndarray) -> str:
    header = f"{name} {element_type} [{','.join(map(str, values.shape))}]"
    return "\n".join([header, *map(_number, values.ravel().tolist())])


def write_result(
    path: str | Path,
    verdict: str,
    inputs: np.ndarray | None = None,
    outputs: np.ndarray | None = None,
    assignment: "Assignment | None" = None,
) -> None:
    """Writes a verdict and, after `sat`, the counterexample. An assignment takes the form of VNN-LIB 2.0."""
    if verdict not in _VERDICTS:
        raise ValueError(f"the verdict must be one of {', '.join(_VERDICTS)}, not {verdict!r}")
    text = f"{verdict}\n"
    if verdict == "sat" and assignment:
        for name, values in assignment.tensors.items():
            text += f"{written_tensor(name, assignment.element_types[name], values)}\n"
    elif verdict == "sat":
        if inputs is None or outputs is None:
            raise ValueError("a sat result needs the inputs and outputs of its counterexample")
        pairs = [
            f"({letter}_{index} {_number(value)})"
            for letter, values in (("X", inputs), ("Y", outputs))
            for index, value in enumerate(np.asarray(values, dtype=np.float64).ravel())
        ]
        text += "(" + "\n ".join(pairs) + ")\n"
    with writing(path):  # in place, because it may be a pipe
        Path(path).write_text(text, encoding="utf-8", newline="\n")


def _number(value: float) -> str:
    return str(int(value)) if isinstance(value, int) else np.format_float_positional(value, trim="0")


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _fields(line: str) -> list[str]:
    """The line's fields without empty ones at either end, split by the delimiter that gives three."""
    if "\0" in line:
        raise ValueError("not UTF-8 text; save it as UTF-8")
    if not line.strip(_DELIMITERS + '" '):
        return []
    splits = []
    for delimiter in _DELIMITERS:
        fields = _cells(line, delimiter)
        filled = [column for column, field in enumerate(fields) if field]
        splits.append(fields[filled[0] : filled[-1] + 1] if filled else [])
    of_three = [fields for fields in splits if len(fields) == 3]
    timed = [fields for fields in of_three if _is_number(fields[2])]
    if len(timed) > 1:
        raise ValueError("the row splits into three at more than one delimiter; put quotes round the paths")
    return (timed or of_three or [max(splits, key=len)])[0]


def _is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _is_duration(field: str) -> bool:
    return _is_number(field) or bool(_DURATION.fullmatch(field))


def _is_comment(fields: list[str], folder: Path) -> bool:
    if not fields[0].startswith("#") or os.path.isfile(_located(fields[0], folder)):
        return False
    if _HASHED_VALUE.fullmatch(fields[0]) and _names_files(fields[1:], folder):
        raise ValueError(f"{fields[0]!r} may be a value or start a comment; remove the #, or put a space after it")
    return True


def _names_files(fields: list[str], folder: Path) -> bool:
    """True of a row, sound or damaged, and not of a title that mentions one file among other words."""
    if any(os.path.isfile(_located(field, folder)) for field in fields):
        return True
    named = [field for field in fields for _ in _FILE_NAME.finditer(field)]
    return len(named) > 1 or any(" " not in field or any(map(_is_number, fields)) for field in named)


def _first_instance(fields: list[str], folder: Path) -> ListedInstance | None:
    """None for a title, or a header in words that we do not know."""
    try:
        if _names_files(fields, folder):
            return _instance(fields, folder)
        if len(fields) == 3 and all(field and not _is_number(field) for field in fields[:2]):
            if _is_duration(fields[2]):
                _instance(fields, folder)  # for a more exact cause, if there is one
                raise ValueError(f"neither {fields[0]!r} nor {fields[1]!r} is a file")
            _check_unit(fields[2])
    except ValueError as error:
        raise ValueError(f"{error}; if this is a title, start it with '# '") from None
    return None


def _check_unit(name: str) -> None:
    if _OTHER_TIME_UNIT.search(name):
        raise ValueError(f"timeouts must be in seconds, but the header says {name!r}")


def _header(line: str) -> _Header | None:
    """The header that the line is, if it names network, specification and timeout once each."""
    for delimiter in _DELIMITERS:
        names = _cells(line, delimiter)
        matches = [
            [column for column, name in enumerate(names) if any(word in name.lower() for word in words)]
            for words in _COLUMN_WORDS
        ]
        columns = [found[0] for found in matches if len(found) == 1]
        if len(set(columns)) == 3:
            _check_unit(names[columns[2]])
            return _Header(delimiter, names, columns)
    return None


def _instance(fields: list[str], folder: Path) -> ListedInstance:
    if all(field.isdigit() for field in fields[:-3]):  # the row's number
        fields = fields[-3:]
    if len(fields) != 3:
        raise ValueError(f"expected 3 fields (network, specification, timeout), found {len(fields)}")
    network, specification, timeout = fields
    if not network or not specification:
        raise ValueError("the network or the specification is empty")
    if not _is_number(timeout) or not 0 < float(timeout) < math.inf:
        raise ValueError(f"the timeout must be a positive number of seconds such as 116 or 0.5, found {timeout!r}")
    if ".vnnlib" in Path(network).name.lower() and ".onnx" in Path(specification).name.lower():
        raise ValueError("the network must come before the specification")
    for field in network, specification:
        if os.name != "nt" and _WINDOWS_ROOT.search(field):
            raise ValueError(f"{field} has an absolute Windows path; make it relative to the list")
    networks = named_networks(network, folder) or _located(network, folder)
    return ListedInstance(networks, _located(specification, folder), float(timeout))


def _located(name: str, folder: Path) -> Path:
    """The competition ships files gzipped, and lists them without the `.gz`. Windows writes backslashes."""
    portable = name.replace("\\", "/")
    places = (folder / f"{spelling}{suffix}" for spelling in (name, portable) for suffix in ("", ".gz"))
    return next(filter(os.path.exists, places), folder / portable)


def _relative_name(listed: Path, folder: Path) -> str:
    # The file itself may be a link, whose name says whether it is gzipped.
    name = Path(os.path.relpath(listed.parent.resolve() / listed.name, folder)).as_posix()
    return f"./{name}" if name.startswith("#") else name
