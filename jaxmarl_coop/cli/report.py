"""What `eval` shows and writes for a game whose seats keep accounts."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._display import plots
from .._display.tables import as_columns as as_columns
from .._io.csv_file import as_csv
from .._io.tensor_file import write_atomically
from ..accounts import Accounts
from ..capabilities import Itemised
from ..statistics import Estimate

Tables = Mapping[str, Accounts]  # "policy", and "baseline" if there is one


def as_data(env: Itemised, tables: Tables) -> dict[str, Any]:
    """The entries that `--json` adds."""

    def own(accounts: Accounts) -> dict[str, Any]:
        by_seat = {
            name: {column: float(values[seat]) for column, values in accounts.by_seat.items()}
            for seat, name in enumerate(env.seat_names())
        }
        return {"interval": Estimate.of(accounts.scores).interval, "by_seat": by_seat}

    data = own(tables["policy"])
    if baseline := tables.get("baseline"):
        data["baseline"] = dataclasses.asdict(baseline.evaluation) | own(baseline)
        data["difference"] = dataclasses.asdict(_difference(tables))
    return data


def as_text(env: Itemised, tables: Tables) -> str:
    """Each table's score and seats, and then the verdict."""
    lines = []
    for label, accounts in tables.items():
        lines += ["", f"{label}: {Estimate.of(accounts.scores).text(1)}"]
        lines.append(as_columns([["name", *accounts.by_seat], *_seats(env, accounts)]))
    if "baseline" in tables:
        low, high = (difference := _difference(tables)).interval or (0, 0)
        verdict = "ahead" if low > 0 else "behind" if high < 0 else "not clearly ahead or behind"
        lines += ["", f"policy minus baseline, on the same games: {difference.text(1)}"]
        lines.append(f"The policy is {verdict}.")
    return "\n".join(lines)


def write(folder: Path, env: Itemised, tables: Tables) -> None:
    """summary.csv, and the first game as episode.csv and episode.png."""
    names, first = env.seat_names(), tables["policy"]
    summary: list[Sequence[Any]] = [["player", "name", *first.by_seat]]
    episode: list[Sequence[Any]] = [["player", "period", "name", *first.episode]]
    for label, accounts in tables.items():
        summary += [[label, *row] for row in _seats(env, accounts)]
        for period, items in enumerate(zip(*accounts.episode.values(), strict=True), 1):
            episode += [[label, period, *row] for row in zip(names, *items, strict=True)]
    shown = {
        label: {item: accounts.episode[item] for item in env.plotted_items()}
        for label, accounts in tables.items()
    }
    write_atomically(folder / "summary.csv", as_csv(summary))
    write_atomically(folder / "episode.csv", as_csv(episode))
    write_atomically(folder / "episode.png", plots.seat_panels(shown, names))


def _seats(env: Itemised, accounts: Accounts) -> Iterator[tuple[Any, ...]]:
    return zip(env.seat_names(), *accounts.by_seat.values(), strict=True)


def _difference(tables: Tables) -> Estimate:
    return Estimate.of(tables["policy"].scores - tables["baseline"].scores)
