"""Reading settings from YAML. Values stay text until their declared type is known."""

from pathlib import Path
from typing import Any

import yaml

from ..errors import UserError, unknown
from ..text_file import read_text

MAX_BYTES = 2**20
_MAX_DEPTH = 3
_MAX_ENTRIES = 100_000


def normal_key(key: str) -> str:
    """A key as the program spells it."""
    return key.strip().lower().replace("-", "_")


def read_settings(path: Path) -> dict[str, Any]:
    """A file's `key: value` pairs. A game's options are `env.x` keys, or nested under `env`."""
    return _flatten(path, _read(path))


def read_preset(path: Path | None, name: str) -> dict[str, Any]:
    """One preset of a file that maps names to settings. `extends` names a preset to start from."""
    presets = _read(path) if path else {"fast": {}}
    if name not in presets:
        raise unknown("preset", name, presets)
    values = dict(presets[name])
    base = read_preset(path, values.pop("extends")) if "extends" in values else {}
    return base | values


def preset_names(path: Path | None) -> list[str]:
    """Without a file there is one preset, `fast`: the learner's general defaults."""
    return list(_read(path)) if path else ["fast"]


def _read(path: Path) -> dict[str, Any]:
    try:
        root = yaml.compose(_text(path), yaml.BaseLoader)
        content = {} if root is None else _plain(path, root, _MAX_DEPTH, [_MAX_ENTRIES])
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}," if mark else str(path)
        reason = getattr(error, "problem", None) or getattr(error, "reason", "nested too deeply")
        raise UserError(f"{place} is not valid YAML: {reason}.") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold lines of the form 'key: value'.")
    return content


def _text(path: Path) -> str:
    text = read_text(path, MAX_BYTES, "a file of settings")
    # Editors and web pages leave tabs and no-break spaces where YAML wants plain ones.
    return text.replace("\t", "    ").replace("\xa0", " ")


def _plain(path: Path, node: yaml.Node, depth: int, budget: list[int]) -> Any:
    """Text, lists and dicts. The budget stops aliases from multiplying a small file."""
    budget[0] -= 1
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.value or node.style else None
    if depth == 0 or budget[0] < 0:
        raise UserError(f"{path}, line {node.start_mark.line + 1}: too deep or too many entries.")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(path, item, depth - 1, budget) for item in node.value]
    content = {}
    for key, value in node.value:
        name = _plain(path, key, 0, budget) or ""
        if name in content:
            raise UserError(f"{path}, line {key.start_mark.line + 1}: {name!r} is set twice.")
        content[name] = _plain(path, value, depth - 1, budget)
    return content


def _flatten(path: Path, content: dict[str, Any]) -> dict[str, Any]:
    pairs = []
    for key, value in content.items():
        if normal_key(key) == "env" and isinstance(value, dict):
            pairs += [
                ("env" if normal_key(k) == "name" else f"env.{k}", v) for k, v in value.items()
            ]
        else:
            pairs.append((key, value))
    values = {}
    for key, value in pairs:
        if normal_key(key) in values:
            raise UserError(f"{path}: {normal_key(key)!r} is set twice.")
        values[normal_key(key)] = value
    return values
