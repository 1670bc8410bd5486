"""Reading one run folder for a report, in which its input files are known by their content."""

import contextlib
import dataclasses
import filecmp
import json
import math
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .. import registry
from .._io.identity import digest_of, digest_of_files
from .._io.policy_file import model_files
from ..errors import UserError, unknown
from ..runner.config_file import VERSION_KEY, read_settings
from ..runner.folder import CONFIG, RunFolder
from ..runner.job import ALL_DIVERGED
from ..settings import declared, spell

# Runs that differ only in these keys are one method.
INCIDENTAL = {"seed", "seeds", "at_once", "devices", "log", "out", "snapshot_every", "reports"}
INCIDENTAL |= {"report_games", "eval_games", "checkpoint_seconds", VERSION_KEY}
_STEPS_ALIKE = 1.1  # The largest ratio between two numbers of steps that are one budget.
_TIMED_STEPS_ALIKE = 1.5  # The same for seeds that had equal time: a machine's speed varies.


class Input(NamedTuple):
    """An Input holds a digest of the files that one key names, and a short name for them."""

    digest: str
    name: str


class Budget(NamedTuple):
    """A Budget says how long a run trained. Whatever is not known is None."""

    asked: float | None  # steps, before they were rounded up to whole updates
    trained: float | None
    minutes: float | None  # for the whole command, if they set the length
    seeds: int
    start: str | None  # a digest of the policy that the run started from

    @property
    def steps(self) -> float:
        """Return the steps that the run trained for, or else those that it was asked for."""
        return self.trained or self.asked or 0

    def is_like(self, other: "Budget") -> bool:
        """Say whether two methods can be compared: they had one start, and equal steps or time."""
        equal = self._had_the_time_of(other) or self._had_the_steps_of(other)
        return equal and self.start == other.start

    def pools_with(self, other: "Budget") -> bool:
        """Say whether two runs that are otherwise alike are seeds of one method."""
        if self._had_the_time_of(other):
            return not self.steps or _within(self.steps, other.steps, _TIMED_STEPS_ALIKE)
        return self._had_the_steps_of(other)

    def _had_the_time_of(self, other: "Budget") -> bool:
        return bool(self.minutes) and (self.minutes, self.seeds) == (other.minutes, other.seeds)

    def _had_the_steps_of(self, other: "Budget") -> bool:
        rounded_up = max(self.asked or 0, other.asked or 0) <= (self.trained or 0)
        if rounded_up and self.trained and self.trained == other.trained:
            return True
        return _within(self.asked or self.steps, other.asked or other.steps, _STEPS_ALIKE)


@dataclasses.dataclass(frozen=True)
class SavedRun:
    """A SavedRun holds the settings and the results that a run folder records."""

    name: str
    settings: dict[str, str]  # as they would be typed
    inputs: dict[str, Input]  # those of the settings that name files
    summary: dict[str, Any]  # empty until it has finished
    curves: dict[int, list[dict[str, Any]]]  # each seed's reports
    diverged: list[int]
    code: dict[str, str]  # see `RunFolder.read_code`
    metric: str = "score"  # what its scores and curves hold

    @property
    def bounds(self) -> tuple[float, float]:
        """Return the least and the most that a score can be, as far as the game has said."""
        share = self.metric in self.summary.get("share_metrics", ())
        return (0, 1) if share else (-math.inf, math.inf)

    @property
    def scores(self) -> dict[int, float]:
        """Return the final score of each seed that has one."""
        finals = _finals(self.summary).items()
        return {seed: x for seed, x in finals if seed not in self.diverged}

    def final_scores(self, diverged: float) -> list[float]:
        """Return the final scores, with the value `diverged` for each seed that diverged."""
        return [*self.scores.values(), *[diverged] * len(self.diverged)]

    @property
    def seeds(self) -> set[int]:
        """Return the seeds that have reported, finished or diverged."""
        return {*self.curves, *self.scores, *self.diverged}

    @property
    def budget(self) -> Budget:
        """Return how long the run trained."""
        # A chain's own `steps` are those of its first stage alone.
        asked = None if "stages" in self.summary else _number(self.settings.get("steps"))
        minutes = _number(self.summary.get("minutes") or self.settings.get("minutes"))
        start = self.inputs["init"].digest if "init" in self.inputs else None
        return Budget(asked, _number(self.summary.get("steps")), minutes, len(self.seeds), start)

    def scored_by(self, metric: str) -> "SavedRun":
        """Return this run with one of its game's metrics, such as `won`, in place of its scores."""
        if metric == "score":
            return self
        key, means = f"eval_{metric}", self.summary.get("metrics") or {}
        curves = {
            seed: [x | {"score": x[key], "error": None} for x in rows if is_number(x.get(key))]
            for seed, rows in self.curves.items()
        }
        if self.scores and metric not in means:
            raise UserError(f"{self.name}: {unknown('metric', metric, ['score', *means])}")
        if not all(curves.values()):
            raise UserError(f"{self.name} has not reported the metric {metric!r}.")
        each = self.summary.get("metrics_by_seed") or {name: [x] for name, x in means.items()}
        if len(finals := each.get(metric, [])) != len(_finals(self.summary)):
            raise UserError(
                f"the summary of {self.name} has {metric!r} only as a mean over its seeds, so it "
                "can be compared by its score alone."
            )
        # Where games share held-out data, only the score's error allows for that.
        alone = "freedom" not in self.summary and self.summary.get("error") is not None
        error = self.summary.get("metric_errors", {}).get(metric) if alone else None
        summary = self.summary and self.summary | {"scores": finals, "error": error}
        return dataclasses.replace(self, summary=summary, curves=curves, metric=metric)


def read_run(path: Path, name: str) -> SavedRun:
    """Return the run in the folder `path`, which the report calls `name`."""
    folder = RunFolder(path)
    summary = folder.read_summary() if folder.summary.exists() else {}
    if not isinstance(summary, dict):
        raise UserError(f"{folder.summary} is damaged: it is not a JSON object.")
    settings: dict[str, Any] = {key: summary[key] for key in ("algorithm", "env") if key in summary}
    settings |= read_settings(path / CONFIG) if (path / CONFIG).is_file() else {"run": name}
    settings = registry.former_options(settings.get("env"), "env.") | settings
    curves: dict[int, list[dict[str, Any]]] = {}
    for row in folder.read_metrics():
        if all(is_number(row.get(key)) for key in ("step", "seconds", "score")):
            curves.setdefault(row.get("seed", 0), []).append(row)
    spelt = {key: spell(value) for key, value in settings.items()}
    inputs = _inputs_of(path, settings)
    inputs |= _earlier_stages(path, {key: settings[key] for key in inputs})
    return SavedRun(
        name, spelt, inputs, summary, curves, _diverged(path, summary), folder.read_code()
    )


def is_number(value: Any) -> bool:
    """Say whether a value from a file is a finite number."""
    return isinstance(value, int | float) and math.isfinite(value)


def _finals(summary: Mapping[str, Any]) -> dict[int, Any]:
    scores = summary.get("scores") or []
    return dict(zip(summary.get("seeds") or range(len(scores)), scores, strict=False))


def _diverged(path: Path, summary: Mapping[str, Any]) -> list[int]:
    if not summary and (file := path / ALL_DIVERGED).is_file():
        try:
            return sorted(json.loads(file.read_bytes())["diverged"])
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{file} is damaged: it does not list seeds.") from None
    unscored = {seed for seed, score in _finals(summary).items() if not is_number(score)}
    return sorted(unscored.union(summary.get("diverged") or ()))


def _earlier_stages(path: Path, settings: Mapping[str, Any]) -> dict[str, Input]:
    """Return the inputs in `settings` that are earlier stages of the run's own chain.

    Each seed trains its own stages, so the digest is of the chain's settings, not of the weights.
    """
    home = path.parent
    chain = home.parent if home.name.startswith("seed-") else home
    if not (chain / CONFIG).is_file():
        return {}
    found = {}
    for key, value in settings.items():
        if key.startswith("env."):
            continue
        items = value if isinstance(value, list) else [value]
        sources = [_stage_of(path, item) for item in items]
        if stages := list(dict.fromkeys(filter(None, sources))):
            own = {k: v for k, v in read_settings(chain / CONFIG).items() if k not in INCIDENTAL}
            own |= {k: x.digest for k, x in _inputs_of(chain, own).items()}
            names = [x or Path(spell(item)).name for x, item in zip(sources, items, strict=True)]
            name = spell([*dict.fromkeys(names)] if items is value else names[0])
            found[key] = Input(digest_of([stages, own]), name)
    return found


def _stage_of(path: Path, name: Any) -> str | None:
    """Return the stage beside the folder `path` that its input `name` is, or is a policy of."""
    home, last, copy = path.parent, Path(spell(name)).name, _path(path, name)
    if last != path.name and (home / last).is_dir():
        return last
    if not (copy and copy.is_file()):
        return None
    for pattern in ("*", "*/seed-*"):
        for file in sorted(folder / last for folder in home.glob(pattern)):
            stage = file.relative_to(home).parts[0]
            if stage != path.name and file.is_file() and filecmp.cmp(file, copy, shallow=False):
                return stage
    return None


def _inputs_of(folder: Path, settings: Mapping[str, Any]) -> dict[str, Input]:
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
    return digest_of(sorted(each_digest(folder, names)))


def each_digest(folder: Path, names: Sequence[Any]) -> list[str]:
    """Return a digest of each file that `names` stand for, and a scripted player's own name."""
    parts: list[str] = []
    for name in names:
        path = _path(folder, name)
        parts += [*map(digest_of_files, _files(path))] or [str(path)] if path else [spell(name)]
    return parts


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


def _number(value: Any) -> float | None:
    try:
        return number if is_number(number := float(value)) else None
    except (TypeError, ValueError):
        return None


def _within(a: float, b: float, ratio: float) -> bool:
    return max(a, b) <= ratio * min(a, b)
