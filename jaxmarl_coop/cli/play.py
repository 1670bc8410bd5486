"""`jaxmarl-coop play`."""

import contextlib
import dataclasses
import os
import signal
import sys
import webbrowser
from pathlib import Path
from typing import Any, TextIO

from .. import registry
from ..errors import UserError, unknown
from ..extras import check_extra
from ..settings import setting
from .arguments import Arguments, key_table, refuse_extra
from .table import read_table_settings, seat_one_table

_USAGE = """usage: jaxmarl-coop play hanabi [POLICY] [key=value ...] [--terminal] [--json]

Play beside an agent, on a page that only this machine can reach, or in the terminal. POLICY is a
shipped policy, a run folder, a policy file or a scripted player. The default is hanabi-2p-obl, or
rule-based for any other game, such as env.players=3. Every game is saved as it ends."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Settings:
    seat: int = setting(0, "Yours; seat 0 moves first", low=0, high=4)
    name: str = setting("You", "Yours, on the page and in the exports")
    seed: int | None = setting(None, "Decides the decks; none: new ones", low=0, high=2**31 - 1)
    terminal: bool = setting(False, "Play one game in the terminal; also --terminal")
    port: int = setting(0, "Of the page; 0: any free one", low=0, high=65535)
    browser: bool = setting(True, "Open the page in your browser")
    out: str | None = setting(None, "A new or empty folder for the games; none: one under runs/")


def command(arguments: Arguments) -> dict[str, Any] | None:
    """Seat a person beside a policy."""
    if arguments.help:
        print(_USAGE, key_table("Keys", _Settings), sep="\n")
        return None
    settings = read_table_settings(_Settings, arguments)
    playable = [name for name, game in registry.GAMES.items() if game.table]
    game, *partners = arguments.words or playable[:1]
    if (game := game.lower()) not in playable:
        raise unknown("game to play", game, playable)
    refuse_extra(partners[1:])
    if not settings.terminal:
        check_extra("flask", "play", "the page (unlike --terminal)")
    from ..runner.folder import RunFolder  # Not above: `--help` should not wait for flax.

    folder, table = RunFolder.new(settings.out, "play"), str(registry.GAMES[game].table)
    env, policy, partner = _partner(game, partners, arguments.values)
    if settings.seat >= env.num_agents:
        raise UserError(f"seat must be from 0 to {env.num_agents - 1}, not {settings.seat}.")
    names = [partner + f" {i + 1}" * (env.num_agents > 2) for i in range(env.num_agents)]
    names[settings.seat] = settings.name[:40] or "You"
    begin = registry.load(f"{table}:Sitting")
    sitting = begin(env, policy, settings.seat, names, settings.seed, folder.write_file)
    created = not folder.path.exists()
    with folder.claimed():
        try:
            _sit(table, sitting, settings, arguments.stream)
        finally:
            if not (saved := any(folder.path.iterdir())) and created:
                folder.path.rmdir()
    if saved:
        again = "`jaxmarl-coop watch FILE` shows a game again."
        print(f"Saved in {folder.path}. {again}", file=arguments.stream)
    out = str(folder.path) if saved else None
    return {"score": sitting.match.referee.score, "games": sitting.games, "out": out}


def _sit(table: str, sitting: Any, settings: _Settings, stream: TextIO) -> None:
    """Until the person stops it, by whichever means. A game under way is then saved."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with contextlib.closing(sitting), contextlib.suppress(KeyboardInterrupt):
            if settings.terminal:
                registry.load(f"{table}:play_in_terminal")(sitting, sys.stdin, stream)
            else:
                server = registry.load(f"{table}.server:listen")(sitting, settings.port)
                _serve(server, settings, stream)
    finally:
        signal.signal(signal.SIGTERM, before)


def _partner(game: str, named: list[str], options: dict[str, str]) -> tuple[Any, Any, str]:
    """A trained policy brings its own number of players, so the game's name sets only its kind."""
    from ..players import default_partner, trained
    from ..runner.run import env_options

    name = named[0] if named else default_partner(registry.make(game, **env_options(game, options)))
    own = (policy := trained(name)) and isinstance(policy.env, registry.game_class(game))
    env, (policy,) = seat_one_table([name], None if own else game, None, options)
    return env, policy, Path(name).name or name


def _serve(server: Any, settings: _Settings, stream: TextIO) -> None:
    address = f"http://127.0.0.1:{server.port}/"
    print(f"Play at {address} and stop with Ctrl-C.", file=stream, flush=True)
    # Without a display, Python would start a text browser in this terminal and wait for it.
    display = sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
    if settings.browser and display:
        webbrowser.open(address)
    server.serve_forever()
