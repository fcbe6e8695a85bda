"""Reading and writing YAML 1.2."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from rsb.support import InputError

_NUMBER_OR_NAME = re.compile(r"[-+]?(0o?[0-9_]+|[0-9._]+[eE][-+]?[0-9]+)")
_NUMBER_TAGS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")
_PLAIN_SCALARS = {
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0b[01_]+|0o[0-7_]+|0x[0-9a-fA-F_]+|[0-9][0-9_]*)",
    "float": r"[-+]?(([0-9][0-9_]*\.?|\.[0-9])[0-9_]*([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))|\.(nan|NaN|NAN)",
    "null": "~|null|Null|NULL|",
    "merge": "<<",
}


class _Resolver(yaml.resolver.Resolver):
    """PyYAML's own is that of YAML 1.1, in which `no` is false, `1:30` is 90 and `1e10` is no number."""

    yaml_implicit_resolvers = {  # noqa: RUF012  # as PyYAML declares it
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"({form})$")) for tag, form in _PLAIN_SCALARS.items()]
    }


class _Writer(yaml.SafeDumper, _Resolver):
    pass


class _Reader(yaml.SafeLoader, _Resolver):
    def compose_scalar_node(self, anchor: Any) -> Any:
        """Files of version 1 hold names such as 1e-3 and 08 without quotes, so the setting's type has to decide."""
        node = super().compose_scalar_node(anchor)
        if node.tag in _NUMBER_TAGS and _NUMBER_OR_NAME.fullmatch(node.value):
            node.tag = "tag:yaml.org,2002:str"
        return node

    def compose_mapping_node(self, anchor: Any) -> Any:
        """PyYAML would let the last of two equal keys win."""
        node, seen = super().compose_mapping_node(anchor), set[str]()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return node


def read_yaml(path: str | Path) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            content = yaml.load(file, _Reader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError, TypeError, LookupError, AttributeError):
        raise InputError(f"{path}: not YAML in UTF-8") from None
    if not isinstance(content, dict | None):
        raise InputError(f"{path}: must hold `name: value` lines")
    return content or {}


def as_yaml(content: Mapping[str, Any]) -> str:
    width = 1 << 20  # a path with spaces stays on its line
    return yaml.dump(content, Dumper=_Writer, sort_keys=False, allow_unicode=True, width=width)
