"""Files of settings and of presets. Values stay text until their declared type is known."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import registry
from .._io.yaml_file import as_yaml, read_yaml
from ..errors import UserError, unknown
from ..settings import import_name, same_value

SWEEP = "sweep."
VERSION_KEY = "format_version"
VERSION = 2  # Of config.yaml. Version 1 has no such entry, and sets keys without an effect too.
# The config.yaml of a run has these keys, whichever release wrote it.
IN_EVERY_RECORD = {"preset", "seed", "seeds", "minutes", "init"}
IN_EVERY_RECORD |= {"reports", "snapshot_every", "checkpoint_seconds"}
_MAX_DEPTH = 4


def normal_key(key: str) -> str:
    """Return a key in lower case with underscores. The field in `net.<field>` keeps its case."""
    head, dot, rest = key.strip().replace("-", "_").partition(".")
    if (head := head.lower()) == "sweep":
        return head + dot + normal_key(rest)
    return head + dot + (rest.lower() if head == "env" else rest)


def read_settings(path: Path) -> dict[str, Any]:
    """Return a file's keys. A game's options may be `env.x` keys, or be nested under `env`."""
    return _flatten(path, read_yaml(path, _MAX_DEPTH, "a file of settings"))


def settings_text(values: Mapping[str, Any]) -> str:
    """Return the text of a file of settings. A function is written as `package.module:name`."""

    def plain(value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return import_name(value) if callable(value) else value

    return as_yaml({key: plain(value) for key, value in values.items()})


def is_record(path: Path, settings: Mapping[str, Any]) -> bool:
    """Say whether the file that holds `settings` is the config.yaml that a run or a sweep wrote."""
    if any(key.startswith(SWEEP) for key in settings):
        return path.name == "config.yaml" and any(path.parent.glob("[0-9]*-*/config.yaml"))
    return settings.keys() >= IN_EVERY_RECORD | {"algorithm"}


def from_version_1(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return a run's record with the values that its defaults stood for in version 1.

    JaxMARL's games then had no global state, and those of Brax reset by themselves. A run kept no
    copy of a shipped policy, whose name may since have passed to a better one.
    """
    values = {key: _as_shipped_then(value) for key, value in record.items()}
    if str(values.get("env")).startswith("jaxmarl:"):
        then = {("state", "auto"): "observations", ("env.auto_reset", "null"): True}
        values |= {key: x for (key, old), x in then.items() if values.get(key) == old}
    return values


def _as_shipped_then(name: Any) -> Any:
    if isinstance(name, list):
        return list(map(_as_shipped_then, name))
    replaced = f"{name}-v1" in registry.POLICIES and registry.shipped_policy(name)
    return f"{name}-v1" if replaced else name


def read_preset(path: Path | None, name: str, given: Mapping[str, Any] = {}) -> dict[str, Any]:
    """Return the keys of one preset. Its entry `extends` names another preset to start from.

    The keys under an entry `key=value`, `key<=number` or `key=*` apply if that key is `given` such
    a value, and later entries win. `a=1 or b=*` joins entries. They are not inherited through
    `extends`.
    """
    presets, values, seen = _read_presets(path), dict[str, Any](), list[str]()
    while name:
        if name not in presets:
            raise unknown("preset", name, presets)
        if name in seen:
            raise UserError(f"{path}: the preset {name!r} extends itself.")
        own = _flatten(path, {key: x for key, x in presets[name].items() if "=" not in key})
        for case, keys in () if seen else presets[name].items():
            if any(_applies(one, given) for one in case.split(" or ")):
                own |= _flatten(path, keys)
        seen.append(name)
        name = str(own.pop("extends", "")).lower()
        values = own | values
    return values


def preset_names(path: Path | None) -> list[str]:
    """Return the values that `preset` may have. Without a file, `fast` means general defaults."""
    return list(_read_presets(path))


def _applies(case: str, given: Mapping[str, Any]) -> bool:
    key, equals, wanted = case.partition("=")
    if key.endswith("<"):
        # A value that is no number is refused later, where its type is known.
        with contextlib.suppress(TypeError, ValueError):
            return float(given.get(key[:-1], "")) <= float(wanted)
    return bool(equals) and key in given and (wanted == "*" or same_value(wanted, given[key]))


def _read_presets(path: Path | None) -> dict[str, Any]:
    presets = read_yaml(path, _MAX_DEPTH, "a file of presets") if path else {"fast": {}}
    return {name.lower(): _mapping(path, preset) for name, preset in presets.items()}


def _mapping(path: Path | None, content: Any) -> dict[str, Any]:
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold each preset's name, and under it lines of 'key: value'.")
    return content


def _flatten(path: Path | None, content: Any) -> dict[str, Any]:
    pairs = []
    for key, value in _mapping(path, content).items():
        if normal_key(key) == "env" and isinstance(value, dict):
            pairs += [
                ("env" if normal_key(k) == "name" else f"env.{k}", v) for k, v in value.items()
            ]
        elif normal_key(key) == "sweep":
            if not isinstance(value, dict):
                raise UserError(f"{path}: sweep must map keys to lists, as in `lr: [1e-4, 3e-4]`.")
            pairs += [(SWEEP + k, v) for k, v in value.items()]
        else:
            pairs.append((key, value))
    values = {}
    for key, value in pairs:
        if normal_key(key) in values:
            raise UserError(f"{path}: {normal_key(key)!r} is set twice.")
        values[normal_key(key)] = value
    return values
