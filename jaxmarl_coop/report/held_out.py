"""Presenting how policies play beside held-out partners, and checking that those are held out."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from .. import registry
from .._display import plots
from .._display.tables import as_columns
from .._io.identity import digest_of_files
from .._io.policy_file import model_files
from ..errors import UserError
from ..evaluation.held_out import HeldOut
from ..runner.config_file import read_settings
from ..runner.folder import CONFIG
from .crossplay import describe_mean, numbered, place_of
from .saved import each_digest


def refuse_training_partners(policies: Sequence[str], partners: Sequence[str]) -> None:
    """Refuse a partner that the run of one of the policies trained with, in any of its stages."""
    digests = {}
    for name in partners:
        files = model_files(registry.run_path(name))
        digests[digest_of_files(files[0]) if files else name] = name
    homes = {home: name for name in policies if (home := place_of(name)[0])}
    for home, name in homes.items():
        for config in home.rglob(CONFIG):
            named = read_settings(config).get("partners") or []
            known = each_digest(config.parent, named if isinstance(named, list) else [named])
            for digest in (x for x in digests if x in known):
                raise UserError(
                    f"{name} has trained with {digests[digest]}, so that partner is not held out. "
                    "Leave it out, or name both before against= in a plain crossplay."
                )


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
