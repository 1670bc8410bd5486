"""Read files and folders of recorded games into arrays."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_coop._io.text_file import read_text
from jaxmarl_coop.env.records import Records
from jaxmarl_coop.errors import UserError

from ..options import Options
from .fields import BadMove
from .formats import as_record, follow
from .json_text import json_games

MAX_BYTES = 2**28
MAX_GAMES = 500_000
_SUFFIXES = (".json", ".jsonl", ".jsonc", ".ndjson")


def read_records(
    game: Options, paths: Sequence[Path], skip_invalid: bool
) -> tuple[Records, list[str]]:
    """Return the distinct valid games in `paths`, and the fault of each game that was skipped."""
    dealt, longest = game.players * game.slots, game.longest_game
    rows, lengths, skipped = bytearray(), [], []
    for place, value in placed_games(paths):
        try:
            result = follow(game, as_record(value))
        except UserError as error:
            skipped.append(fault_at(place, error))
            if not skip_invalid:
                advice = "To go on without such games, set skip_invalid=true."
                raise UserError(f"{skipped[0]} {advice}") from None
        else:
            rows += bytes(result.deck[:dealt])
            rows += b"".join(bytes(x).ljust(longest, b"\0") for x in (result.drawn, result.moves))
            lengths.append(len(result.moves))
        if len(lengths) + len(skipped) > MAX_GAMES:
            raise UserError(f"{place} is past the limit of {MAX_GAMES:,} recorded games.")
    if not lengths:
        first = f" The first fault: {skipped[0]}" if skipped else ""
        raise UserError(f"there is no valid game in {', '.join(map(str, paths))}.{first}")
    table = np.frombuffer(rows, np.uint8).reshape(len(lengths), -1)
    hands, drawn, moves = np.split(table, [dealt, dealt + longest], axis=1)
    deal = {"hands": hands.reshape(-1, game.players, game.slots)}
    records = Records(deal, {"card": drawn}, moves[..., None], np.array(lengths, np.int32))
    return records.distinct(), skipped


def files_of(paths: Sequence[Path]) -> list[Path]:
    """Return the files that `read_records` reads for `paths`."""
    return [file for path in map(Path, paths) for file in _files(path)]


def fault_at(place: str, error: UserError) -> str:
    """Return a sentence that says what is wrong with the game at `place`."""
    return f"{place}{',' if isinstance(error, BadMove) else ':'} {str(error).removesuffix('.')}."


def placed_games(paths: Sequence[Path]) -> Iterator[tuple[str, Any]]:
    """Yield each game's place in its file, with its JSON value or, if damaged, a `UserError`."""
    for file in files_of(paths):
        text = read_text(file, MAX_BYTES, "a file of games")
        for number, (line, value) in enumerate(json_games(text), 1):
            yield f"{file}, game {number}" + (f" (line {line})" if line else ""), value


def _files(path: Path) -> list[Path]:
    """Return the file itself, or a folder's JSON files at any depth, except hidden ones."""
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        and file.is_file()
    )
