"""Sorting the policies of a cross-play into groups, and presenting its results."""

import collections
import dataclasses
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from .. import registry
from .._display import plots
from .._display.tables import as_columns
from .._io.policy_file import FILE_NAME
from ..evaluation.crossplay import CrossPlay
from ..evaluation.seating_means import Mean
from ..policy import Policy
from ..runner.config_file import read_settings
from ..runner.folder import CONFIG
from ..runner.keys import RunSettings
from ..settings import read_setting, spell
from ..statistics import span
from . import runs

_MOST_PANELS = 12
_MOST_PAIRS = 28  # The terminal lists no more pairs of groups than these.


def group_policies(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the name of each policy's group, and notes on seeds that are missing from the groups.

    A group is a method, as a report sees it. A policy outside any run folder is a group alone.
    """
    places = {name: place_of(name) for name in names}
    folders = list(dict.fromkeys(folder for folder, _ in places.values() if folder))
    saved = runs.read_folders(folders)
    methods = {
        run.name: (game, method)
        for game, own in runs.group(saved).items()
        for method, members in own.items()
        for run in members
    }
    uses = collections.Counter(method for _, method in set(methods.values()))
    labels = {}
    for folder, run in zip(folders, saved, strict=True):
        game, method = methods[run.name]
        labels[folder] = f"{method} on {game}" if uses[method] > 1 else method
    # A scripted player must not join a run that happens to have its name.
    alone, groups = {name for name in names if not places[name][0]}, []
    for name in names:
        home, file = places[name]
        label = f"{labels[home]} {file}".strip() if home else name
        groups.append(f"{label} (a run)" if home and label in alone else label)
    notes = [
        f"{run.name}: the seeds {spell(run.diverged)} diverged, so the means are of the others."
        for run in saved
        if run.diverged
    ]
    return groups, notes


def place_of(name: str) -> tuple[Path | None, str]:
    """Return a policy's run folder, and its file's name unless it is the run's result."""
    path = Path(os.path.abspath(registry.run_path(name)))  # noqa: PTH100
    if not path.exists():
        return None, ""
    home, file = (path.parent, path.name) if path.is_file() else (path, FILE_NAME)
    file = "" if file == FILE_NAME else file
    if (home / CONFIG).is_file():
        return home, file
    in_run = home.name.startswith("seed-") and (home.parent / CONFIG).is_file()
    return (home.parent, file) if in_run else (None, "")


def twins(names: Sequence[str], policies: Sequence[Policy]) -> list[tuple[int, int]]:
    """Return the pairs of policies from different runs that began with the same random weights.

    One seed draws the same weights for one network, which then tends to the same conventions.
    """
    homes = [place_of(name)[0] for name in names]
    origins = [_origin(*each) for each in zip(names, homes, policies, strict=True)]
    return [
        (i, j)
        for i, j in itertools.combinations(range(len(names)), 2)
        if origins[i] and origins[i] == origins[j] and homes[i] != homes[j]
    ]


def _origin(name: str, home: Path | None, policy: Policy) -> tuple[Any, ...] | None:
    """Return the seed and the shapes of a policy's first weights, if its run drew those."""
    if not home:
        return None
    settings, folder = read_settings(home / CONFIG), seed_folder(name)
    seed = settings.get("seed") if folder == home else folder.name.removeprefix("seed-")
    if seed is None or read_setting(RunSettings, "init", settings.get("init")):
        return None
    return seed, [x.shape for x in jax.tree.leaves(policy)]


def seed_folder(name: str) -> Path:
    """Return the folder that a policy's name stands for, or that holds its file."""
    path = Path(os.path.abspath(registry.run_path(name)))  # noqa: PTH100
    return path.parent if path.is_file() else path


def as_data(result: CrossPlay) -> dict[str, Any]:
    """Return the entries of crossplay.json that hold results."""
    groups = [
        {"name": x.name, "policies": x.policies, "by_distinct": x.by_distinct}
        | _entries("self_play", x.self_play)
        | _entries("cross_play", x.cross_play)
        for x in result.groups
    ]
    return {
        "matrix": result.matrix,
        **_entries("self_play", result.self_play),
        **_entries("cross_play", result.cross_play),
        "by_distinct": result.by_distinct,
        "groups": groups,
        "between": [{"groups": k, **dataclasses.asdict(x)} for k, x in result.between.items()],
        "same_as": result.same_as,
        "tables": [{"seats": s, **dataclasses.asdict(r)} for s, r in result.tables.items()],
        "conventions": [dataclasses.asdict(habits) for habits in result.conventions],
    }


def repeats(same_as: Sequence[int], names: Sequence[str]) -> list[str]:
    """Return a note for each policy that was named more than once."""
    notes = []
    for first in dict.fromkeys(same_as):
        *earlier, last = (x for x, same in zip(names, same_as, strict=True) if same == first)
        if earlier:
            notes.append(f"{', '.join(earlier)} and {last} are one policy, which counts once.")
    if len(set(same_as)) == 1:
        notes.append("One policy has no cross-play. Train others with another seed=.")
    return notes


def shared_starts(
    names: Sequence[str], policies: Sequence[Policy], same_as: Sequence[int]
) -> list[str]:
    """Return a note if policies that differ began with the same weights."""
    pairs = [(i, j) for i, j in twins(names, policies) if same_as[i] != same_as[j]]
    if not pairs:
        return []
    more = f", as did {len(pairs) - 1} more pairs" * (len(pairs) > 1)
    first = " and ".join(names[i] for i in pairs[0])
    return [f"{first} began with one seed's weights{more}, so they agree more than strangers do."]


def as_text(result: CrossPlay, names: Sequence[str]) -> str:
    """Return the matrix, the means of the groups and of their pairs, and any conventions."""
    labels = numbered(names)
    rows = [[label, *map(float, row)] for label, row in zip(labels, result.matrix, strict=True)]
    matrix = as_columns([["", *range(len(labels))], *rows])
    lines = ["Rows play seat 0, and columns the rest.", matrix]
    for group in result.groups:
        indent = "  " if result.between else ""
        lines += [f"{group.name} ({', '.join(map(str, group.policies))})"] if indent else []
        means = {"self-play": group.self_play, "cross-play": group.cross_play}
        lines += [f"{indent}{name:10} {describe_mean(x)}" for name, x in means.items() if x]
    if len(result.between) > _MOST_PAIRS:
        lines.append("crossplay.json has the mean of each pair of groups.")
    else:
        lines += [f"{a} with {b}: {describe_mean(mean)}" for (a, b), mean in result.between.items()]
    for label, habits in zip(labels, result.conventions, strict=False):
        kinds = ", ".join(f"{name} {share:.0%}" for name, share in habits.kinds.items())
        lines.append(f"{label}: {kinds}")
    return "\n".join(lines)


def pictures(
    result: CrossPlay, names: Sequence[str], game: str, actions: Sequence[str]
) -> dict[str, bytes]:
    """Return the content of each picture's file, by name."""
    labels, means = (
        numbered(names),
        {"self-play": result.self_play, "cross-play": result.cross_play},
    )
    title = f"{game}\n{', '.join(f'{name} {x.score:.2f}' for name, x in means.items() if x)}"
    matrix = plots.heat_map(
        result.matrix, title.strip(), ("seat 0", labels), ("other seats", labels)
    )
    made = {"matrix.png": matrix}
    shown = zip(labels[:_MOST_PANELS], result.conventions, strict=False)
    if replies := {label: habits.replies for label, habits in shown}:
        made["replies.png"] = plots.reply_maps(replies, actions)
    return made


def _entries(name: str, mean: Mean | None) -> dict[str, Any]:
    own = {field.name: mean and getattr(mean, field.name) for field in dataclasses.fields(Mean)}
    return {name: own.pop("score"), **{f"{name}_{key}": value for key, value in own.items()}}


def describe_mean(mean: Mean) -> str:
    """Return a mean with its interval and its metrics."""
    spread = "no interval: the policies are too few, or score alike"
    if mean.interval:
        spread = f"95% over policies: {span(*mean.interval)}"
    metrics = "  ".join(f"{metric} {value:.3g}" for metric, value in mean.metrics.items())
    return f"{mean.score:z.2f} ({spread})  {metrics}".rstrip()


def numbered(names: Sequence[str]) -> list[str]:
    """Return each policy's number, and its name without the folders that all share."""
    parts = [Path(name).parts for name in names]
    differ = [len(set(level)) > 1 for level in zip(*parts, strict=False)]
    shared = [*differ[:-1], True].index(True)
    return [f"{number} {Path(*own[shared:]).as_posix()[-40:]}" for number, own in enumerate(parts)]
