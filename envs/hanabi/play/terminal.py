"""Playing one game in the terminal."""

import re
from typing import Any, TextIO

from jaxmarl_coop.errors import UserError

from .series import Series

_HELP = """Type a move: play 2, discard 1, hint red, hint 5 (or p2, d1, hr, h5), or quit.
Cards count from the left, which is the oldest. With several partners, end a hint with the
player's number: hint red 3. Under each card stands what its holder knows of it."""
_MOVE = re.compile(r"(?:(play|p|discard|d) *(\d)|(?:hint|h) *(\d|[a-z]+) *(?:to)? *(\d)?)")


def play_in_terminal(series: Series, given: TextIO, shown: TextIO) -> None:
    """Read the person's moves from `given` until the game ends, or the input does."""
    print(_HELP, file=shown)
    told = 0
    while True:
        game = series.snapshot()
        for said in (position["said"] for position in game["positions"][told + 1 :]):
            print(f"{game['names'][said['by']]} {said['text']}", file=shown)
        told = len(game["moves"])
        print(_board(game), file=shown)
        if game["unsaved"]:
            print(game["unsaved"], file=shown)
        if game["over"]:
            print(game["ending"], file=shown)
            return
        _ask(series, game, given, shown)


def _ask(series: Series, game: dict[str, Any], given: TextIO, shown: TextIO) -> None:
    while True:
        print("Your move: ", end="", file=shown, flush=True)
        try:
            line = given.readline()
        except OSError:  # The terminal was closed.
            line = ""
        if not line or (typed := line.strip(" \t\r\n\ufeff").lower()) in ("q", "quit", "exit"):
            return series.give_up()
        try:
            return series.move(_parse(series, game, typed))
        except UserError as error:
            print(f"Not allowed: {error}." if _MOVE.fullmatch(typed) else _HELP, file=shown)


def _parse(series: Series, game: dict[str, Any], typed: str) -> int:
    env = series.env
    if not (found := _MOVE.fullmatch(typed)):
        raise UserError("it is no move")
    verb, slot, named, player = found.groups()
    if verb:
        return _index(slot, env.slots, "cards") + env.slots * (verb[0] == "p")
    if player is None and env.players > 2:
        raise UserError(f"say whom the hint is for, as in: hint {named} {env.players}")
    seat = _index(player, env.players, "players") if player else 1 - series.seat
    if seat == series.seat:
        raise UserError("you cannot hint to yourself")
    skipped = (seat - series.seat) % env.players - 1
    if named.isdigit():
        return env.hint_action(True, skipped, _index(named, env.ranks, "ranks"))
    for colour, word in enumerate(game["colours"]):
        if word.startswith(named):
            return env.hint_action(False, skipped, colour)
    raise UserError(f"the colours are {', '.join(game['colours'])}")


def _index(digit: str, count: int, what: str) -> int:
    if not 1 <= int(digit) <= count:
        raise UserError(f"{what} count from 1 to {count}")
    return int(digit) - 1


def _board(game: dict[str, Any]) -> str:
    now, letters = game["positions"][-1], [word[0].upper() for word in game["colours"]]

    def face(card: list[int] | None) -> str:
        return f"{letters[card[0]]}{card[1] + 1}" if card else "??"

    def known(slot: dict[str, Any]) -> str:
        colours, ranks = (letters[i] for i in slot["colours"]), (i + 1 for i in slot["ranks"])
        return f"{''.join(colours)} {''.join(map(str, ranks))}"

    last = "" if now["turns_left"] is None else f"  turns left {now['turns_left']}"
    lines = [
        f"\nStacks {' '.join(map('{}{}'.format, letters, now['stacks']))}   "
        f"hints {now['tokens']}  lives {now['lives']}  deck {now['deck']}{last}",
        f"Discards {' '.join(map(face, now['discards'])) or 'none'}",
    ]
    for number, (name, hand) in enumerate(zip(game["names"], now["hands"], strict=True), 1):
        lines.append(f"{number}. {name}")
        lines.append("   " + "".join(face(slot["card"]).ljust(13) for slot in hand).rstrip())
        lines.append("   " + "".join(known(slot).ljust(13) for slot in hand).rstrip())
    return "\n".join(lines)
