"""`jaxmarl-coop play`."""

import contextlib
import dataclasses
import html
import os
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from .. import registry
from .._extras import check_extra
from ..errors import UserError, unknown
from ..runner.stopping import deferred_signals
from ..settings import setting
from ..settings.conditions import one_of, refusal, unused
from .arguments import Arguments, key_table, refuse_extra
from .table import read_table_settings, seat_one_table

_USAGE = """usage: jaxmarl-coop play hanabi [POLICY] [key=value ...] [--terminal] [--json]

Play beside an agent, on a page at a secret address of this machine, or in the terminal. POLICY is a
shipped policy, a run folder, a policy file or a scripted player. The default is hanabi-2p-obl, or
rule-based for any other game, such as env.players=3. A game is saved after every move."""
_PAGE = one_of("terminal", False)


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Settings:
    seat: int = setting(0, "Yours; seat 0 moves first", low=0, high=4)
    name: str = setting("You", "Yours, on the page and in the exports")
    seed: int | None = setting(None, "Decides the decks; none: new ones", low=0, high=2**31 - 1)
    terminal: bool = setting(False, "Play one game in the terminal; also --terminal")
    port: int = setting(0, "Of the page; 0: any free one", low=0, high=65535, applies=_PAGE)
    browser: bool = setting(True, "Open the page in your browser", applies=_PAGE)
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
    failed = unused(settings, {})
    for name in sorted(failed.keys() & arguments.values):
        if getattr(settings, name):
            raise UserError(refusal(settings, None, name, failed))
    if not settings.terminal:
        check_extra("flask", "play", "the page (unlike --terminal)")
    from ..runner.folder import RunFolder  # Not above: `--help` should not wait for flax.

    folder, table = RunFolder.new(settings.out, "play"), str(registry.GAMES[game].table)
    env, policy, partner = _partner(game, partners, arguments.values)
    registry.load(f"{table}:refuse_idle_rules")(env, arguments.values)
    if settings.seat >= env.num_agents:
        raise UserError(f"seat must be from 0 to {env.num_agents - 1}, not {settings.seat}.")
    label, unit = Path(partner).name or partner, registry.load(f"{table}:unit_of")(partner)
    names = [label + f"-{i + 1}" * (env.num_agents > 2) for i in range(env.num_agents)]
    names[settings.seat] = settings.name[:40] or "You"
    begin = registry.load(f"{table}:Sitting")
    sitting = begin(env, policy, settings.seat, names, settings.seed, folder.write_file, unit)
    created = not folder.path.exists()
    with folder.claimed():
        try:
            _sit(table, sitting, settings, folder.path, arguments.stream)
        finally:
            if not (saved := any(folder.path.iterdir())) and created:
                folder.path.rmdir()
    if saved:
        again = "`jaxmarl-coop watch FILE` shows a game again."
        print(f"Saved in {folder.path}. {again}", file=arguments.stream)
    out = str(folder.path) if saved else None
    return {"score": sitting.match.referee.score, "games": sitting.games, "out": out}


def _sit(table: str, sitting: Any, settings: _Settings, folder: Path, stream: TextIO) -> None:
    """Until the person stops it, by whichever means. A game under way is then saved."""
    with contextlib.ExitStack() as ending:
        ending.callback(_close, sitting)
        ending.enter_context(contextlib.suppress(KeyboardInterrupt))
        if settings.terminal:
            registry.load(f"{table}:play_in_terminal")(sitting, sys.stdin, stream)
        else:
            server, address = registry.load(f"{table}.server:listen")(sitting, settings.port)
            print(f"Play at {address} and stop with Ctrl-C.", file=stream, flush=True)
            if settings.browser:
                ending.enter_context(_in_browser(address, folder))
            server.serve_forever()


def _close(sitting: Any) -> None:
    with deferred_signals():  # A closed terminal may send its hangup twice.
        sitting.close()


def _partner(game: str, named: list[str], options: dict[str, str]) -> tuple[Any, Any, str]:
    """A trained policy brings its own number of players, so the game's name sets only its kind."""
    from ..evaluation.players import default_partner, trained
    from ..runner.run import env_options

    name = named[0] if named else default_partner(registry.make(game, **env_options(game, options)))
    own = (policy := trained(name)) and isinstance(policy.env, registry.game_class(game))
    env, (policy,) = seat_one_table([name], None if own else game, None, options)
    return env, policy, name


@contextlib.contextmanager
def _in_browser(address: str, folder: Path) -> Iterator[None]:
    """Open a secret address through a private file, since any user can read a command line.

    The file lies beside the games: a browser from a snap can read neither /tmp nor hidden folders.
    """
    # Without a display, Python would start a text browser in this terminal.
    if sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
        yield
        return
    handle, name = tempfile.mkstemp(".html", "open-", folder)
    file = Path(name).absolute()
    try:
        with os.fdopen(handle, "w", encoding="utf-8") as page:
            page.write(f'<meta http-equiv="refresh" content="0; url={html.escape(address)}">')
        # Python waits for some browsers to close, and they wait for the page.
        threading.Thread(target=webbrowser.open, args=[file.as_uri()], daemon=True).start()
        yield
    finally:
        file.unlink(missing_ok=True)
