"""Presenting how policies play beside held-out partners, and checking that those are held out."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any

from .. import registry
from .._display import plots
from .._display.tables import as_columns
from .._io.identity import digest_of_files
from .._io.policy_file import FILE_NAME, model_files
from ..errors import UserError
from ..evaluation.held_out import HeldOut
from ..policy import Policy
from ..runner.config_file import read_settings
from ..runner.folder import CONFIG
from .crossplay import describe_mean, numbered, place_of, seed_folder, twins
from .saved import each_digest


def refuse_training_partners(policies: Sequence[str], partners: Sequence[str]) -> None:
    """Refuse a policy and a partner of which one started from the other, or trained with it.

    The snapshots of one seed share its conventions, so each of them stands for all.
    """
    of_seed = {name: _digests_of_seed(name) for name in {*policies, *partners}}
    for names, others in ((policies, partners), (partners, policies)):
        owners = {digest: other for other in others for digest in of_seed[other]}
        for name in names:
            for tie, digests in _ties(name, of_seed[name]).items():
                for other in (owners[digest] for digest in digests if digest in owners):
                    raise UserError(
                        f"{name} {tie.format(other)}, so the partner is not held out. Leave it "
                        "out, or play both without against=."
                    )


def refuse_twins(names: Sequence[str], everyone: Sequence[Policy], own: int) -> None:
    """Refuse a partner that began with the same weights as one of the first `own` policies."""
    for i, j in twins(names, everyone):
        if i < own <= j:
            raise UserError(
                f"{names[i]} and {names[j]} began with the same weights, from one seed, so the "
                "partner is not held out. Leave it out, or train the partners with another seed=."
            )


def _ties(name: str, of_seed: list[str]) -> dict[str, list[str]]:
    """Return the digests of the policies that a run's policy is tied to, by the words for a tie."""
    if not (home := place_of(name)[0]):
        return {}
    trained_with = []
    for config in sorted({home / CONFIG, *seed_folder(name).glob(f"*/{CONFIG}")}):
        named = read_settings(config).get("partners") or []
        trained_with += each_digest(config.parent, named if isinstance(named, list) else [named])
    start = read_settings(home / CONFIG).get("init")
    return {
        "and {} are snapshots of one seed": of_seed,
        "has trained with {} or with another snapshot of its seed": trained_with,
        "started from {} or from another snapshot of its seed": each_digest(
            home, [start] if start else []
        ),
    }


def _digests_of_seed(name: str) -> list[str]:
    """Return a digest of a policy and of all that its seed has kept, or a scripted one's name."""
    files = model_files(registry.run_path(name))
    if place_of(name)[0]:
        kept = FILE_NAME, "best.safetensors", "snapshot-*.safetensors"
        files += [file for pattern in kept for file in seed_folder(name).glob(pattern)]
    return [*map(digest_of_files, files)] or [name]


def single_seeds(result: HeldOut, names: Sequence[str], groups: Sequence[str]) -> list[str]:
    """Return a note for each method that has only one trained policy under test."""
    distinct = dict.fromkeys(result.same_as[: len(result.matrix)])
    sizes = collections.Counter(groups[number] for number in distinct)
    return [
        f"{groups[number]} has one seed, so no interval here shows how its seeds would vary."
        for number in distinct
        if sizes[groups[number]] == 1 and registry.run_path(names[number]).exists()
    ]


def as_data(result: HeldOut) -> dict[str, Any]:
    """Return the entries of crossplay.json that hold results."""
    means = [
        {"group": group, "partners": partners, **dataclasses.asdict(mean)}
        for (group, partners), mean in result.means.items()
    ]
    differences = [
        {"group": group, "minus": other, "partners": partners, **dataclasses.asdict(mean)}
        for (group, other, partners), mean in result.differences.items()
    ]
    return {
        "matrix": result.matrix,
        "means": means,
        "differences": differences,
        "same_as": result.same_as,
        "tables": [{"seats": s, **dataclasses.asdict(r)} for s, r in result.tables.items()],
    }


def as_text(result: HeldOut, names: Sequence[str]) -> str:
    """Return the matrix, each group's mean beside each group of partners, and their differences."""
    labels, count = numbered(names), len(result.matrix)
    rows = [[label, *row] for label, row in zip(labels, result.matrix, strict=False)]
    lines = ["Rows are the policies, in every seat, and columns their partners."]
    lines += [as_columns([["", *range(count, len(labels))], *rows])]
    lines += [f"Partners: {', '.join(labels[count:])}"]
    for partners in dict.fromkeys(group for _, group in result.means):
        lines.append(f"Beside {partners}")
        for (group, others), mean in result.means.items():
            lines += [f"  {group}: {describe_mean(mean)}"] * (others == partners)
        for (a, b, others), gap in result.differences.items():
            plain = describe_mean(dataclasses.replace(gap, metrics={}))
            lines += [f"  {a} minus {b}: {plain}"] * (others == partners)
    return "\n".join(lines)


def pictures(result: HeldOut, names: Sequence[str], game: str) -> dict[str, bytes]:
    """Return the content of each picture's file, by name."""
    labels, count = numbered(names), len(result.matrix)
    sides = ("policy", labels[:count]), ("held-out partner", labels[count:])
    return {"matrix.png": plots.heat_map(result.matrix, game, *sides)}
