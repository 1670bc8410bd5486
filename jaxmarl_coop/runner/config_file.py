"""Reading settings from YAML. Values stay text until their declared type is known."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._io.yaml_file import MAX_BYTES as MAX_BYTES
from .._io.yaml_file import read_yaml
from ..errors import UserError, unknown

_MAX_DEPTH = 4
# The config.yaml of a run has these keys, whichever release wrote it.
IN_EVERY_RECORD = frozenset(
    {
        "preset",
        "seed",
        "seeds",
        "minutes",
        "init",
        "reports",
        "snapshot_every",
        "checkpoint_seconds",
    }
)


def normal_key(key: str) -> str:
    """Return a key in lower case with underscores. The field in `net.<field>` keeps its case."""
    head, dot, rest = key.strip().replace("-", "_").partition(".")
    rest = {"env": str.lower, "sweep": normal_key}.get(head := head.lower(), str)(rest)
    return head + dot + rest


def read_settings(path: Path) -> dict[str, Any]:
    """A file's `key: value` pairs. A game's options are `env.x` keys, or nested under `env`."""
    return _flatten(path, _read(path))


def is_record(path: Path, settings: Mapping[str, Any]) -> bool:
    """Say whether the file that holds `settings` is the config.yaml that a run or a sweep wrote."""
    if any(key.startswith("sweep.") for key in settings):
        return path.name == "config.yaml" and any(path.parent.glob("[0-9]*-*/config.yaml"))
    return settings.keys() >= IN_EVERY_RECORD | {"algorithm"}


def read_preset(path: Path | None, name: str, given: Mapping[str, Any] = {}) -> dict[str, Any]:
    """One preset of a file that maps names to settings. `extends` names a preset to start from.

    Settings under an entry `key=value` or `key=*` apply where that is `given`; none is inherited.
    """
    presets = _read(path) if path else {"fast": {}}
    if name not in presets:
        raise unknown("preset", name, presets)
    values = dict(presets[name])
    base = read_preset(path, values.pop("extends")) if "extends" in values else {}
    cases = {key: values.pop(key) for key in list(values) if "=" in key}
    for key, value in given.items():
        values |= cases.get(f"{key}=*", {}) | cases.get(f"{key}={str(value).strip().lower()}", {})
    return base | values


def preset_names(path: Path | None) -> list[str]:
    """Return the values that `preset` may have. Without a file, `fast` means general defaults."""
    return list(_read(path)) if path else ["fast"]


def _read(path: Path) -> dict[str, Any]:
    return read_yaml(path, _MAX_DEPTH, "a file of settings")


def _flatten(path: Path, content: dict[str, Any]) -> dict[str, Any]:
    pairs = []
    for key, value in content.items():
        if normal_key(key) == "env" and isinstance(value, dict):
            pairs += [
                ("env" if normal_key(k) == "name" else f"env.{k}", v) for k, v in value.items()
            ]
        elif normal_key(key) == "sweep":
            if not isinstance(value, dict):
                raise UserError(f"{path}: sweep must map keys to lists, as in `lr: [1e-4, 3e-4]`.")
            pairs += [(f"sweep.{k}", v) for k, v in value.items()]
        else:
            pairs.append((key, value))
    values = {}
    for key, value in pairs:
        if normal_key(key) in values:
            raise UserError(f"{path}: {normal_key(key)!r} is set twice.")
        values[normal_key(key)] = value
    return values
