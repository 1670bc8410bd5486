"""Digests of the files that a run read, so that runs are told apart by those files' content."""

import contextlib
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .. import registry
from .._io.identity import digest_of, digest_of_files
from .._io.policy_file import model_files
from ..errors import UserError
from ..settings import declared, spell


class Input(NamedTuple):
    """An Input holds a digest of the files that one key names, and a short name for them."""

    digest: str
    name: str


def inputs_of(folder: Path, settings: Mapping[str, Any]) -> dict[str, Input]:
    """Return each key of a run's config.yaml that names files, without importing user code."""
    found = {}
    for key, value in settings.items():
        items = value if isinstance(value, list | tuple) else [value]
        if key.startswith("env."):
            if digest := _digest_of_option(folder, settings, key):
                text = spell(value)
                found[key] = Input(digest, "inline" if text.startswith("{") else Path(text).name)
        elif key not in ("env", "algorithm", "preset", "out", "config"):
            paths = [_path(folder, item) for item in items]
            if any(paths):
                names = [path.name if path else x for path, x in zip(paths, items, strict=True)]
                name = spell(names if items is value else names[0])
                found[key] = Input(digest_of_inputs(folder, items), name)
    return found


def digest_of_inputs(folder: Path, names: Sequence[Any]) -> str:
    """Return a digest of the policies, beliefs, records or scripted players that `names` stand for.

    Their order does not count, and a run of several seeds is the same as its seeds named one by
    one. A file that is gone is known by its path alone.
    """
    parts: list[str] = []
    for name in names:
        path = _path(folder, name)
        parts += [*map(digest_of_files, _files(path))] or [str(path)] if path else [spell(name)]
    return digest_of(sorted(parts))


def _path(folder: Path, name: Any) -> Path | None:
    """Return the file that a value in the config.yaml of `folder` names, if it names one."""
    if not isinstance(name, str):
        return None
    if len(Path(name).parts) > 1:
        return Path(os.path.normpath(folder / name))
    return registry.shipped_policy(name)


def _files(path: Path) -> list[Path]:
    """Return the files that a learner would read at `path`."""
    if os.path.isfile(path):  # noqa: PTH113
        return [path]
    if not os.path.isdir(path):  # noqa: PTH112
        return []
    return model_files(path) or [file for file in path.rglob("*") if file.is_file()]


def _digest_of_option(folder: Path, settings: Mapping[str, Any], key: str) -> str | None:
    """Return the digest of a game's option, or None if it names no file."""
    game, option, value = str(settings.get("env")), key.removeprefix("env."), spell(settings[key])
    path = _path(folder, value)
    if game in registry.GAMES:
        fields = declared(registry.game_class(game))
        if value.isdecimal() or option not in [x.name for x in fields if x.metadata.get("path")]:
            return None
        # The digest is of the loaded game, so that comments, layout and file names do not count.
        with contextlib.suppress(UserError), warnings.catch_warnings(action="ignore"):
            found = str(path) if path and not value.startswith("{") else value
            return digest_of(registry.make(game, **{option: found}))
    if path is None or not value.startswith(f"{registry.INPUTS}/"):
        return digest_of_files(path) if path and os.path.isfile(path) else None  # noqa: PTH113
    if not path.is_file():
        return digest_of(str(path))
    # This file may name others, whose copies lie beside it. The learner's are in folders by key.
    beside = [x for x in (folder / registry.INPUTS).iterdir() if x.name not in settings]
    others = sorted(digest_of_files(file) for entry in beside for file in _files(entry))
    return digest_of([digest_of_files(path), others])
