"""Which keys a sweep varies: values with bare commas, and a file's `sweep.<key>` lists."""

import dataclasses
import itertools
import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from .. import registry
from .._io.yaml_file import as_yaml
from ..errors import UserError
from ..settings import marked, read_setting, trust, user_path
from .config_file import normal_key, read_settings
from .inputs import files_beside
from .run import VERSION_KEY, RunSettings, game_name, layer

MAX_RUNS = 4096  # seeds included
PREFIX = "sweep."
_NEVER_SWEPT = ("out", "config")
_BARE_COMMA = re.compile(r",(?![^\[\]]*\])")
_DIGIT_GROUPS = re.compile(r"[+-]?\d+(,\d+)*,0\d+(,\d+)*")  # 0,001 and 1,000,000


@dataclasses.dataclass(frozen=True)
class Grid:
    """A command's keys. Without `axes` it is a single run."""

    given: dict[str, Any]  # on the command line, and not swept
    from_file: dict[str, Any]  # in the file that `config` names, and not swept
    axes: dict[str, list[Any]]

    @classmethod
    def of(cls, values: Mapping[str, Any], algorithm: str | None = None) -> "Grid":
        """A key on the command line displaces a file's sweep of it."""
        given = {normal_key(key): value for key, value in values.items()}
        file = read_setting(RunSettings, "config", given.get("config"))
        from_file = read_settings(user_path(file)) if file else {}
        listed = {key.removeprefix(PREFIX): key for key in from_file if key.startswith(PREFIX)}
        axes = {key: from_file.pop(spelt) for key, spelt in listed.items()}
        axes = {key: items for key, items in axes.items() if key not in given}
        config = registry.learner_module(algorithm).Config if algorithm else None
        for key in ("env", *marked(config, "imports")):
            trust.check(axes[key] if isinstance(axes.get(key), list) else (), file)
        for key, value in list(given.items()):
            if len(items := _split(key, value)) > 1:
                axes[key] = items
                del given[key]
        grid = cls(given, from_file, axes)
        grid._check()
        return grid

    def points(self) -> list[dict[str, Any]]:
        """Every combination. The last key changes fastest."""
        combinations = itertools.product(*self.axes.values())
        return [dict(zip(self.axes, values, strict=True)) for values in combinations]

    def largest(self, key: str) -> int | None:
        """The largest value that a whole-number key of the runner is given, if any."""
        values = self.axes.get(key) or [(self.from_file | self.given).get(key)]
        numbers = [read_setting(RunSettings, key, value) for value in values if value is not None]
        return max(filter(None, numbers), default=None)

    def to_yaml(self, algorithm: str) -> str:
        """A file that repeats the sweep."""
        firsts = {key: items[0] for key, items in self.axes.items()}
        values = {"algorithm": algorithm} | layer(self.from_file, self.given | firsts)
        if file := self.given.get("config"):  # What lay beside that file is not beside this one.
            own = {key: value for key, value in self.from_file.items() if key not in self.given}
            if "env" in values:
                home = user_path(file).resolve().parent
                values |= files_beside(home, algorithm, game_name(values["env"]), own)
        fixed = {
            k: v for k, v in values.items() if k not in (*self.axes, *_NEVER_SWEPT, VERSION_KEY)
        }
        fixed = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in fixed.items()}
        return as_yaml(fixed | {PREFIX + key: items for key, items in self.axes.items()})

    def _check(self) -> None:
        for key, items in self.axes.items():
            if key in _NEVER_SWEPT or not isinstance(items, list) or not items:
                raise UserError(f"{PREFIX}{key} must be a list of values for a key of the run.")
        runs = math.prod(map(len, self.axes.values())) * (self.largest("seeds") or 1)
        if runs > MAX_RUNS:
            raise UserError(f"a sweep has at most {MAX_RUNS:,} runs, seeds included, not {runs:,}.")


def _split(key: str, value: Any) -> Sequence[Any]:
    if key in _NEVER_SWEPT or not isinstance(value, str) or "," not in value:
        return [value]
    if os.path.exists(os.path.expanduser(value)) or value.lstrip().startswith("{"):  # noqa: PTH110, PTH111
        return [value]
    if _DIGIT_GROUPS.fullmatch(value.strip()):
        raise UserError(
            f"{key}={value} would be a sweep, as commas separate its values. "
            "Write one number with a decimal point and no commas."
        )
    items = [item.strip() for item in _BARE_COMMA.split(value)]
    if "" in items:
        raise UserError(f"{key}={value} has an empty value. A sweep has no spaces: {key}=A,B.")
    return items
