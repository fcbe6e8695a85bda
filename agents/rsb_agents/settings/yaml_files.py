"""Reading and writing YAML 1.2."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import ScalarNode

from rsb.support import InputError

_NUMBER_OR_NAME = re.compile(r"[-+]?(0o?[0-9]+|[0-9._]+[eE][-+]?[0-9]+)")
_NUMBER_TAGS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")


class _Composer(Composer):
    def compose_scalar_node(self, anchor: Any) -> Any:
        """Files of version 1 hold names such as 1e-3 and 08 without quotes, so the setting's type has to decide."""
        node = super().compose_scalar_node(anchor)
        if node.tag in _NUMBER_TAGS and _NUMBER_OR_NAME.fullmatch(node.value):
            node.tag = "tag:yaml.org,2002:str"
        return node

    def compose_mapping_node(self, anchor: Any) -> Any:
        """The library's own check passes over a mapping with a merge key."""
        node, seen = super().compose_mapping_node(anchor), set[str]()
        for key in (key for key, _ in node.value if isinstance(key, ScalarNode)):
            if key.value in seen:
                raise MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return node


def read_yaml(path: str | Path) -> dict[str, Any]:
    reader = YAML(typ="safe", pure=True)  # the C parser knows only YAML 1.1
    reader.Composer = _Composer
    try:
        with open(path, "rb") as file:
            content = reader.load(file)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: {error.problem}") from None
    except (YAMLError, RecursionError, ValueError, TypeError, KeyError, AssertionError):
        raise InputError(f"{path}: not YAML in UTF-8") from None
    if not isinstance(content, dict | None):
        raise InputError(f"{path}: must hold `name: value` lines")
    return content or {}


def as_yaml(content: Mapping[str, Any]) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width = False, 1 << 20  # a path with spaces stays on its line
    writer.representer.sort_base_mapping_type_on_output = False
    writer.dump(content, text)
    return text.getvalue()
