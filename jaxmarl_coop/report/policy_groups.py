"""Sorting the policies that a user names into groups, each of which holds one method's seeds."""

import collections
import os
from collections.abc import Sequence
from pathlib import Path

from .. import registry
from .._io.policy_file import FILE_NAME
from ..runner.folder import CONFIG
from ..settings import spell
from .runs import group, read_folders


def group_policies(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the name of each policy's group, and notes on seeds that are missing from the groups.

    A group is a method, as a report sees it. A policy outside any run folder is a group alone.
    """
    places = [_place(name) for name in names]
    folders = list(dict.fromkeys(folder for folder, _ in places if folder))
    runs = read_folders(folders)
    methods = {
        run.name: (game, method)
        for game, own in group(runs).items()
        for method, members in own.items()
        for run in members
    }
    uses = collections.Counter(method for _, method in set(methods.values()))
    labels = {}
    for folder, run in zip(folders, runs, strict=True):
        game, method = methods[run.name]
        labels[folder] = f"{method} on {game}" if uses[method] > 1 else method
    groups = [
        f"{labels[folder]} {file}".strip() if folder else name
        for name, (folder, file) in zip(names, places, strict=True)
    ]
    # A scripted player must not join a run that happens to have its name.
    alone = {name for name, (folder, _) in zip(names, places, strict=True) if not folder}
    groups = [
        f"{own} (a run)" if folder and own in alone else own
        for own, (folder, _) in zip(groups, places, strict=True)
    ]
    notes = [
        f"{run.name}: the seeds {spell(run.diverged)} diverged, so the means are of the others."
        for run in runs
        if run.diverged
    ]
    return groups, notes


def _place(name: str) -> tuple[Path | None, str]:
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
