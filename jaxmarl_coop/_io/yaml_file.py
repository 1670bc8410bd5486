"""Reading YAML as text, lists and dicts. Values stay text until their declared type is known."""

from pathlib import Path
from typing import Any

import yaml

from ..errors import UserError
from .text_file import read_text

MAX_BYTES = 2**20
_MAX_ENTRIES = 100_000


def read_yaml(path: Path, depth: int, what: str) -> dict[str, Any]:
    """Return the mapping in a file, nested at most `depth` deep. Errors call the file `what`."""
    text = read_text(path, MAX_BYTES, what)
    try:
        # Editors and web pages leave tabs and no-break spaces where YAML wants plain ones.
        root = yaml.compose(text.replace("\t", "    ").replace("\xa0", " "), yaml.BaseLoader)
        content = {} if root is None else _plain(path, root, depth, [_MAX_ENTRIES])
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}," if mark else str(path)
        reason = getattr(error, "problem", None) or getattr(error, "reason", "nested too deeply")
        tabs = " It has tabs, and each counts as four spaces." if "\t" in text else ""
        raise UserError(f"{place} is not valid YAML: {reason}.{tabs}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold lines of the form 'key: value'.")
    return content


def as_yaml(content: dict[str, Any]) -> str:
    """Return a mapping as YAML, with its keys in their own order."""
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True)


def _plain(path: Path, node: yaml.Node, depth: int, budget: list[int]) -> Any:
    """Return a node as text, lists and dicts. `budget` stops aliases blowing up a small file."""
    budget[0] -= 1
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.value or node.style else None
    if depth <= 0 or budget[0] < 0:
        raise UserError(f"{path}, line {node.start_mark.line + 1}: too deep or too many entries.")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(path, item, depth - 1, budget) for item in node.value]
    content = {}
    for key, value in node.value:
        name = _plain(path, key, 0, budget) or ""
        if name in content:
            raise UserError(f"{path}, line {key.start_mark.line + 1}: {name!r} is set twice.")
        content[name] = _plain(path, value, depth - 1, budget)
    return _merged(content)


def _merged(content: dict[str, Any]) -> dict[str, Any]:
    """Return `content` with the keys of the mappings that its `<<: *anchor` entry names."""
    bases = content["<<"] if isinstance(content.get("<<"), list) else [content.get("<<")]
    if not all(isinstance(base, dict) for base in bases):
        return content
    del content["<<"]
    return {key: value for base in reversed(bases) for key, value in base.items()} | content
