"""Choosing among the snapshots that a finished run has kept."""

from pathlib import Path

from .._io.policy_file import FILE_NAME, seed_folders
from .folder import RunFolder

CHOSEN = 3  # The most policies that `early_middle_and_final` gives for one seed.


def snapshot_name(step: int) -> str:
    """Return the name, without its ending, of the policy that is kept after so many steps."""
    return f"snapshot-{step}"


def early_middle_and_final(path: Path) -> list[Path]:
    """Return three policy files for each seed of a run, or none until the run has finished.

    They are its first snapshot, the later one whose score is nearest to halfway from that to the
    last score, and its final policy. A run with too few snapshots gives fewer.
    """
    folder, chosen = RunFolder(path), list[Path]()
    if not folder.summary.exists():
        return []
    reports = folder.read_metrics()
    for home in seed_folders(path) or [path]:
        own = [x for x in reports if home == path or home.name == f"seed-{x['seed']}"]
        files = {home / f"{snapshot_name(x['step'])}.safetensors": x["score"] for x in own[:-1]}
        if kept := [file for file in files if file.is_file()]:
            halfway = (files[kept[0]] + own[-1]["score"]) / 2
            distances = {file: abs(files[file] - halfway) for file in kept[1:]}
            chosen += [kept[0], *sorted(distances, key=distances.__getitem__)[:1]]
        chosen.append(home / FILE_NAME)
    return chosen
