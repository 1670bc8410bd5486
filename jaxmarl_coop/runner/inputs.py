"""The files that a run reads, and the copies that its folder keeps of them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import registry
from ..settings import declared, read_setting
from .config_file import normal_key


def files_beside(
    folder: Path, algorithm: str, game: str, values: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the `values` of a file of settings that name files beside it, spelt in full."""

    def spelt(value: Any, found: Any = os.path.exists) -> Any:
        if isinstance(value, tuple):
            return tuple(map(spelt, value))
        return (
            str(folder / value)
            if value and isinstance(value, str) and found(folder / value)
            else value
        )

    config, result = registry.learner_module(algorithm).Config, {}
    for key in (f"env.{normal_key(name)}" for name in _path_keys(registry.game_class(game))):
        if key in values:
            result[key] = spelt(values[key], os.path.isfile)
    for key in values.keys() & _path_keys(config):
        result[key] = spelt(read_setting(config, key, values[key]))
    return result | ({"init": spelt(values["init"])} if "init" in values else {})


def _path_keys(record: Any) -> list[str]:
    return [field.name for field in declared(record) if field.metadata.get("path")]
