"""The keys that a user gives, on the command line or in a file, read once and still as text."""

import dataclasses
import itertools
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from .. import registry
from ..errors import UserError
from ..settings import check_settings, read_setting, setting, trust, user_path
from . import slurm
from .config_file import SWEEP, VERSION, VERSION_KEY, is_record, normal_key, read_settings

LEAST_MINUTES = 0.01
MAX_RUNS = 4096  # seeds included
NEVER_SWEPT = ("out", "config")
_BARE_COMMA = re.compile(r",(?![^\[\]]*\])")
_NESTED = re.compile(r"\s*(\{|\[\s*\[)")  # a mapping, or a list of lists
_DIGIT_GROUPS = re.compile(r"[+-]?\d+(,\d+)*,0\d+(,\d+)*")  # 0,001 and 1,000,000


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunSettings:
    """These are the runner's own keys, which every run has beside those of its learner."""

    env: str | None = setting(
        None, "The game: a name from `list`, or package.module:Name", common=True, imports=True
    )
    preset: str = setting("fast", "Settings tuned for this game and learner", common=True)
    config: str | None = setting(None, "A YAML file of settings, such as a run's config.yaml")
    out: str | None = setting(None, "The run folder; none: a new one under runs/", common=True)
    seed: int = setting(0, "The first seed", low=0, high=2**31 - 4097)
    seeds: int = setting(1, "How many seeds to train", low=1, high=4096, common=True)
    minutes: float | None = setting(
        None,
        "Choose steps so that the whole command takes this long",
        low=LEAST_MINUTES,
        high=1e6,
        common=True,
    )
    init: str | None = setting(None, "Start from this saved policy or run folder")
    devices: int | None = setting(
        None, "Devices over all hosts; none: two CPU cores or one GPU per process", low=1, high=256
    )
    at_once: int | None = setting(
        None, "Seeds that train together, across a sweep too; none: all that fit", low=1, high=4096
    )
    log: tuple[str, ...] = setting((), "Where reports also go", choices=("tensorboard", "wandb"))
    reports: int = setting(40, "Evaluations, evenly spaced over the run", low=1, high=100_000)
    report_games: int = setting(250, "Games in each report's evaluation", low=1, high=10**7)
    eval_games: int = setting(5000, "Games per seed in the final evaluation", low=1000, high=10**7)
    keep: str = setting(
        "last",
        "The policy that is the run's result: the last one, or that of the best report",
        choices=("last", "best"),
    )
    snapshot_every: int = setting(10, "Reports between kept snapshots; 0: none", low=0)
    checkpoint_seconds: float = setting(60.0, "Seconds between checkpoints", low=0)

    def __post_init__(self) -> None:
        check_settings(self)


@dataclasses.dataclass(frozen=True, kw_only=True)
class HostSettings:
    """These keys place a process among those of a run. They are not recorded, so a run can move."""

    coordinator: str | None = setting(None, "HOST:PORT of process 0; none: found under SLURM")
    processes: int | None = setting(
        None, "Processes that share the run; none: one, or SLURM's tasks", low=1, high=256
    )
    process: int | None = setting(None, "The number of this process, from 0", low=0, high=255)

    def __post_init__(self) -> None:
        check_settings(self)
        port = re.fullmatch(r"\S+:(\d{1,5})", self.coordinator or "any:1")
        if not port or not 0 < int(port[1]) < 2**16:
            raise UserError(f"coordinator must be HOST:PORT, not {self.coordinator!r}.")
        if self.processes and (self.process or 0) >= self.processes:
            raise UserError(f"process={self.process} must be below processes={self.processes}.")

    def wanted(self, devices: int | None) -> int:
        """Return how many processes share the run. SLURM's tasks do if `devices` is above 1."""
        given = [name for name, value in dataclasses.asdict(self).items() if value is not None]
        if self.processes == 1 or not (given or (devices or 1) > 1):
            return 1
        if slurm.tasks() == 1 and 0 < len(given) < 3:
            missing = [name for name in dataclasses.asdict(self) if name not in given]
            raise UserError(f"outside SLURM, {given[0]}= also needs {'= and '.join(missing)}=.")
        return self.processes or slurm.tasks()


@dataclasses.dataclass(frozen=True)
class Keys:
    """A Keys holds what the user asked for, before any preset or default is applied.

    Reading them imports no game and no learner, as those may start JAX before its devices are set.
    """

    algorithm: str  # the learner's name
    given: dict[str, Any]  # the keys of the command line or the Python call
    game: Any  # the game, if it was given as an object; `given["env"]` then holds its name
    file: Path | None  # the file that `config=` names
    from_file: dict[str, Any]  # that file's entries, apart from its sweeps
    recorded: bool  # whether a run or a sweep wrote that file, and not the user
    axes: dict[str, Any]  # the values of each key that is swept; a single run has none
    listed: dict[str, Any]  # the axes that came from the file

    @classmethod
    def read(cls, algorithm: Any, values: Mapping[str, Any]) -> Self:
        """Read `values` and the file that they name. An `algorithm` of None means the file's."""
        given, game = {normal_key(key): value for key, value in values.items()}, None
        if not isinstance(given.get("env"), str | None):
            game, given["env"] = given["env"], registry.name_of_game(given["env"])
        name = read_setting(RunSettings, "config", given.get("config"))
        file = user_path(name) if name else None
        entries = read_settings(file) if file else {}
        from_file = {key: value for key, value in entries.items() if not key.startswith(SWEEP)}
        swept = {k.removeprefix(SWEEP): x for k, x in entries.items() if k not in from_file}
        listed = {key: items for key, items in swept.items() if key not in given}
        if algorithm is None:
            algorithm = str(from_file.get("algorithm"))
            trust.check([algorithm, from_file.get("env")], str(file))
        learner = registry.name_of_learner(algorithm)
        recorded = bool(file and is_record(file, entries))
        keys = cls(learner, given, game, file, from_file, recorded, listed, listed)
        keys._check_file()
        return keys

    def split(self) -> Self:
        """Return these keys with an axis for each given value that has commas outside brackets."""
        lists = {key: _split(key, value) for key, value in self.given.items()}
        axes = self.axes | {key: items for key, items in lists.items() if len(items) > 1}
        given = {key: value for key, value in self.given.items() if key not in axes}
        keys = dataclasses.replace(self, given=given, axes=axes)
        runs = math.prod(map(len, axes.values())) * (keys.largest("seeds") or 1)
        if runs > MAX_RUNS:
            raise UserError(f"a sweep has at most {MAX_RUNS:,} runs, seeds included, not {runs:,}.")
        return keys

    def points(self) -> list[dict[str, Any]]:
        """Return every combination of the swept values. The last key changes fastest."""
        combinations = itertools.product(*self.axes.values())
        return [dict(zip(self.axes, values, strict=True)) for values in combinations]

    def at(self, point: Mapping[str, Any]) -> Self:
        """Return the keys of the run at one of the `points`."""
        return dataclasses.replace(self, given={**self.given, **point}, axes={})

    def largest(self, key: str) -> int | None:
        """Return the largest value that a whole-number key of the runner is given, if any."""
        values = self.axes.get(key) or [(self.from_file | self.given).get(key)]
        numbers = [read_setting(RunSettings, key, value) for value in values if value is not None]
        return max(filter(None, numbers), default=None)

    def check_trust(self, names: Sequence[str]) -> None:
        """Trust the modules that the user typed for these keys, and refuse others in the file."""
        trust.grant(self.given.get(name) for name in names if name not in self.listed)
        fixed = [self.from_file.get(name) for name in names if name not in self.given]
        swept = [value for name in names for value in self.listed.get(name, ())]
        trust.check(fixed + swept, str(self.file))

    def _check_file(self) -> None:
        file, entries, given = self.file, self.from_file, self.given
        if "config" in entries:
            raise UserError(f"{file} names another file under 'config'; files do not nest.")
        for key, items in self.listed.items():
            if key in NEVER_SWEPT or not isinstance(items, list) or not items:
                raise UserError(f"{SWEEP}{key} must be a list of values for a key of the run.")
        if str(version := entries.get(VERSION_KEY, VERSION)) != str(VERSION):
            raise UserError(
                f"{file} has format version {version}, and this release reads up to {VERSION}. "
                "Upgrade jaxmarl_coop."
            )
        if "algorithm" not in entries:
            return
        if str(learner := entries["algorithm"]).lower() != self.algorithm.lower():
            raise UserError(f"{file} is for the learner {learner!r}, not {self.algorithm!r}.")
        # A run's own file sets every key, so it would silently undo another game or preset.
        for key in (key for key in ("env", "preset") if key in given and key in entries):
            if str(entries[key]).lower() != str(given[key]).lower():
                raise UserError(
                    f"{file} records a run with {key}={entries[key]}, whose settings would "
                    f"override those of {key}={given[key]}. Leave out {key}= or config=."
                )


def _split(key: str, value: Any) -> list[Any]:
    if key in NEVER_SWEPT or not isinstance(value, str) or "," not in value:
        return [value]
    if os.path.exists(os.path.expanduser(value)) or _NESTED.match(value):  # noqa: PTH110, PTH111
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
