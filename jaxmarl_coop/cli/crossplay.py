"""`jaxmarl-coop crossplay`."""

import dataclasses
import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import plots, registry
from ..capabilities import Diagnosed
from ..crossplay import CrossPlay, Mean, cross_play, plan_seatings
from ..errors import UserError
from ..runner.program import LATER, seed_key
from ..settings import setting, with_defaults
from ..tensor_file import write_atomically
from .arguments import Arguments, key_table
from .table import TableSettings, read_table_settings, seat

_USAGE = """usage: jaxmarl-coop crossplay POLICY POLICY [POLICY ...] [key=value ...] [--json]

Play every seating of the policies on the same deals, under the standard rules. A policy is a run
folder, a policy file or a scripted player; a run of several seeds stands for each of them.
It writes crossplay.json, a heat map and, for Hanabi, each policy's replies."""
_QUIET_SECONDS = 10
_MOST_PANELS = 12


@with_defaults(games=1000)
class _FewerGames(TableSettings):
    """There are many tables."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Settings(_FewerGames):
    seatings: str = setting(
        "all",
        "With three or more seats: every seating, or one policy in seat 0 and one in the rest",
        choices=("all", "matrix"),
    )
    out: str | None = setting(None, "A new or empty folder for the results; none: one under runs/")


def command(arguments: Arguments) -> dict[str, Any] | None:
    """Score every seating of several policies."""
    if arguments.help:
        print(_USAGE, key_table("Keys", _Settings), sep="\n")
        return None
    from ..players import each_seed  # Not above: `--help` should not wait for flax.
    from ..runner.folder import RunFolder

    settings = read_table_settings(_Settings, arguments)
    if not arguments.words:
        raise UserError("name two or more run folders, policy files or scripted players.")
    names, every = each_seed(arguments.words), settings.seatings == "all"
    folder = RunFolder.new(settings.out, "crossplay")
    env, policies = seat(names, settings, arguments.values)
    plan_seatings(env, policies, every)
    spoke = [time.monotonic()]

    def progress(done: int, total: int) -> None:
        if time.monotonic() - spoke[0] > _QUIET_SECONDS:
            print(f"{done} of {total} tables played", file=arguments.stream, flush=True)
            spoke[0] = time.monotonic()

    with folder.locked():
        key = seed_key(settings.seed, LATER)
        result = cross_play(env, policies, key, settings.games, every, progress)
        (game, options), labels = registry.describe(env), _labels(names)
        actions = env.action_names() if isinstance(env, Diagnosed) else []
        data = _as_data(result) | {"policies": names, "actions": actions, "games": settings.games}
        data |= {"env": game, "options": options, "out": str(folder.path)}
        write_atomically(folder.path / "crossplay.json", json.dumps(data).encode())
        _draw(folder.path, result, labels, game, actions)
    print(_as_text(result, labels), f"Saved in {folder.path}", sep="\n", file=arguments.stream)
    return data


def _as_data(result: CrossPlay) -> dict[str, Any]:
    data: dict[str, Any] = {"matrix": result.matrix}
    for name in ("self_play", "cross_play"):
        mean = dataclasses.asdict(getattr(result, name))
        data |= {name: mean.pop("score"), **{f"{name}_{k}": v for k, v in mean.items()}}
    return data | {
        "by_distinct": result.by_distinct,
        "tables": [{"seats": s, **dataclasses.asdict(r)} for s, r in result.tables.items()],
        "conventions": [dataclasses.asdict(habits) for habits in result.conventions],
    }


def _as_text(result: CrossPlay, labels: Sequence[str]) -> str:
    width = max(map(len, labels))
    lines = ["Rows play seat 0, and columns the rest.", " " * width]
    lines[1] += "".join(f"{number:>8}" for number in range(len(labels)))
    for label, row in zip(labels, result.matrix, strict=True):
        lines.append(f"{label:{width}}" + "".join(f"{score:8.2f}" for score in row))
    lines += [_describe("self-play", result.self_play), _describe("cross-play", result.cross_play)]
    for label, habits in zip(labels, result.conventions, strict=False):
        kinds = ", ".join(f"{name} {share:.0%}" for name, share in habits.kinds.items())
        lines.append(f"{label}: {kinds}")
    return "\n".join(lines)


def _describe(name: str, mean: Mean) -> str:
    spread = "an interval needs more policies"
    if mean.interval:
        spread = "95% over policies: {:.2f} to {:.2f}".format(*mean.interval)
    metrics = "  ".join(f"{metric} {value:.3g}" for metric, value in mean.metrics.items())
    return f"{name:10} {mean.score:.2f} ({spread})  {metrics}"


def _draw(
    folder: Path, result: CrossPlay, labels: Sequence[str], game: str, actions: Sequence[str]
) -> None:
    means = f"self-play {result.self_play.score:.2f}, cross-play {result.cross_play.score:.2f}"
    picture = plots.heat_map(result.matrix, labels, f"{game}\n{means}", "seat 0", "other seats")
    write_atomically(folder / "matrix.png", picture)
    shown = zip(labels[:_MOST_PANELS], result.conventions, strict=False)
    if replies := {label: habits.replies for label, habits in shown}:
        write_atomically(folder / "replies.png", plots.reply_maps(replies, actions))


def _labels(names: Sequence[str]) -> list[str]:
    """Each policy's number, and its name without the folders that all share."""
    parts = [Path(name).parts for name in names]
    differ = [len(set(level)) > 1 for level in zip(*parts, strict=False)]
    shared = [*differ[:-1], True].index(True)
    return [f"{number} {Path(*own[shared:]).as_posix()[-40:]}" for number, own in enumerate(parts)]
