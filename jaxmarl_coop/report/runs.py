"""Reading run folders, and sorting them into methods and games."""

import collections
import dataclasses
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import registry
from ..errors import UserError
from ..runner.config_file import preset_names, read_preset, read_settings
from ..runner.folder import CONFIG, RunFolder
from ..settings import declared, read_setting, spell

MAX_RUNS = 4096
# Keys that do not make another method.
_INCIDENTAL = {"seed", "seeds", "at_once", "devices", "log", "out", "snapshot_every", "reports"}
_INCIDENTAL |= {"report_games", "eval_games", "checkpoint_seconds", "minutes"}
_TRAINING_AIDS = {"env.observation", "env.bomb", "env.max_len", "env.net_of_demand"}


@dataclasses.dataclass(frozen=True)
class Saved:
    """One run folder."""

    name: str
    settings: dict[str, str]  # as they would be typed
    summary: dict[str, Any]  # empty until it has finished
    curves: dict[int, list[dict[str, Any]]]  # each seed's reports

    @property
    def scores(self) -> dict[int, float]:
        """The final score of each seed that has one."""
        scores = self.summary.get("scores") or []
        seeds = self.summary.get("seeds") or range(len(scores))
        return {seed: x for seed, x in zip(seeds, scores, strict=False) if _is_number(x)}

    @property
    def seeds(self) -> set[int]:
        """All that have left a trace."""
        return self.curves.keys() | self.scores.keys()

    @property
    def game(self) -> dict[str, str]:
        """The keys that decide what a score means."""
        keys = [key for key in self.settings if key.partition(".")[0] == "env"]
        return {key: self.settings[key] for key in keys if key not in _TRAINING_AIDS}


# Runs by game, and then by method.
Grouped = dict[str, dict[str, list[Saved]]]


def read_runs(names: Sequence[str]) -> tuple[list[Saved], list[str]]:
    """The runs in these folders, or in a folder of runs such as a sweep; and notes on the rest."""
    found, notes = dict[Path, Path](), []
    for path in map(registry.run_path, names):
        if not path.exists():
            raise UserError(f"there is no run folder at {path}.")
        if not (inside := _folders(path)):
            notes.append(f"{path.name or path} holds no run, and is left out.")
        found |= {folder.resolve(): Path(os.path.abspath(folder)) for folder in inside}  # noqa: PTH100
        if len(found) > MAX_RUNS:
            raise UserError(f"a report takes at most {MAX_RUNS:,} run folders.")
    if not found:
        raise UserError(f"there is no run with a report yet in {', '.join(names)}.")
    shipped = set(map(registry.shipped_policy, registry.POLICIES))
    common = os.path.commonpath([x.parent for x in found.values() if x not in shipped] or [Path()])
    runs = [
        _read(x, x.name if x in shipped else x.relative_to(common).as_posix())
        for x in found.values()
    ]
    for run in runs:
        if not run.scores:
            notes.append(f"{run.name} has not finished, so it has no final score.")
        elif lost := sorted(run.seeds - run.scores.keys() | {*run.summary.get("diverged", ())}):
            notes.append(f"{run.name}: seeds {spell(lost)} diverged, and are left out.")
    return runs, notes


def group(runs: Sequence[Saved]) -> Grouped:
    """Runs that differ only in their seeds are one method. So are those on different games that
    depart from their presets in the same way. A repeated seed is no new sample, so it stays apart.
    """
    games = _labels([run.game for run in runs], "env")
    methods: list[dict[str, str]] = []
    taken: dict[str, set[int]] = collections.defaultdict(set)
    for run, game in zip(runs, games, strict=True):
        method = _method(run)
        if taken[place := repr((game, sorted(method.items())))] & run.seeds:
            method |= {"run": run.name}
        else:
            taken[place] |= run.seeds
        methods.append(method)
    labels = _labels(methods, "algorithm")
    sizes = collections.Counter(labels)
    grouped: Grouped = {}
    for run, game, label in zip(runs, games, labels, strict=True):
        name = run.name if sizes[label] == 1 else label
        grouped.setdefault(game, {}).setdefault(name, []).append(run)
    return grouped


def _folders(path: Path, depth: int = 2) -> list[Path]:
    if (path / "metrics.jsonl").is_file():
        return [path]
    children = sorted(path.iterdir()) if depth and path.is_dir() else []
    return [folder for child in children for folder in _folders(child, depth - 1)]


def _read(path: Path, name: str) -> Saved:
    folder = RunFolder(path)
    curves: dict[int, list[dict[str, Any]]] = {}
    summary = folder.read_summary() if folder.summary.exists() else {}
    if not isinstance(summary, dict):
        raise UserError(f"{folder.summary} is damaged: it is not a JSON object.")
    named = {key: summary[key] for key in ("algorithm", "env") if key in summary}
    settings = read_settings(path / CONFIG) if (path / CONFIG).is_file() else {"run": name}
    for row in folder.read_metrics():
        if all(_is_number(row.get(key)) for key in ("step", "seconds", "score")):
            curves.setdefault(row.get("seed", 0), []).append(row)
    spelt = {key: spell(value) for key, value in (named | settings).items()}
    return Saved(name, spelt, summary, curves)


def _method(run: Saved) -> dict[str, str]:
    """The learner, the preset, and the keys that differ from what those two give."""
    own = {k: v for k, v in run.settings.items() if k not in _INCIDENTAL and k not in run.game}
    algorithm, preset = own.get("algorithm", ""), own.get("preset", "fast")
    file = registry.preset_file(game := run.settings.get("env", ""), algorithm)
    if algorithm not in registry.LEARNERS or preset not in preset_names(file):
        return own
    kind = registry.learner_module(algorithm).Config
    usual = {field.name: field.default for field in declared(kind)} | {"keep": "last", "init": None}
    for field in declared(registry.game_class(game)) if game in registry.GAMES else ():
        usual[f"env.{field.name}"] = field.default
    usual |= read_preset(file, preset, run.game)

    def is_usual(key: str) -> bool:
        if (key, usual[key]) == ("precision", "auto"):
            return True
        try:
            return read_setting(kind, key, own[key]) == read_setting(kind, key, usual[key])
        except UserError:  # No key of the learner.
            return own[key] == spell(usual[key])

    return {key: value for key, value in own.items() if key not in usual or not is_usual(key)}


def _labels(described: Sequence[Mapping[str, str]], first: str) -> list[str]:
    """The value of the key `first`, and then whatever tells apart those that share it."""
    values: dict[tuple[Any, str], set[str | None]] = collections.defaultdict(set)
    keys = list(dict.fromkeys(key for own in described for key in own if key != first))
    for own in described:
        for key in keys:
            values[own.get(first), key].add(own.get(key))
    return [
        " ".join(
            [own.get(first, "?")]
            + [f"{k}={own[k]}" for k in keys if k in own and len(values[own.get(first), k]) > 1]
        )
        for own in described
    ]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
