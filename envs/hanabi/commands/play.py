"""The `play` command, with which a person plays Hanabi beside a policy."""

import contextlib
import dataclasses
import html
import os
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

from jaxmarl_coop import registry
from jaxmarl_coop._extras import check_extra
from jaxmarl_coop.cli._players import PlayerSettings, load_players, set_up_team
from jaxmarl_coop.cli.arguments import Arguments, Command
from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.policy import Policy
from jaxmarl_coop.runner.run import env_options
from jaxmarl_coop.runner.stopping import deferred_signals
from jaxmarl_coop.settings import setting
from jaxmarl_coop.settings.conditions import one_of, refusal, unused

from ..game import Hanabi
from ..play.coach import Coach
from ..play.series import Series
from ..play.terminal import play_in_terminal
from ..play.value_scale import value_scale_of
from ._shared import GAMES, default_partner, refuse_unused_rules

_PAGE = one_of("terminal", False)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    seat: int = setting(0, "Your seat; seat 0 moves first", low=0, high=4)
    name: str = setting("You", "Your name, on the page and in the exported games")
    seed: int | None = setting(None, "Decides the decks; none: new ones", low=0, high=2**31 - 1)
    terminal: bool = setting(False, "Play one game in the terminal; also --terminal")
    port: int = setting(0, "The page's port; 0: any free one", low=0, high=65535, applies=_PAGE)
    browser: bool = setting(True, "Open the page in your browser", applies=_PAGE)
    coach: bool = setting(True, "After a game, work out what each move cost", applies=_PAGE)
    out: str | None = setting(None, "A new or empty folder for the games; none: one under runs/")


@Command(
    "jaxmarl-coop play hanabi [POLICY] [key=value ...] [--terminal] [--json]",
    Settings,
    passes_on="env.",
    max_words=2,
)
def run(settings: Settings, arguments: Arguments) -> dict[str, Any]:
    """Play beside an agent, on a page at a secret address of this machine, or in the terminal.

    POLICY is a shipped policy, a run folder, a policy file or a scripted player. The default is
    hanabi-2p-obl, or with more players hanabi-3p, -4p or -5p. For other rules it is rule-based.
    A game is saved after every move.
    """
    from jaxmarl_coop.runner.folder import RunFolder  # Not above: it imports flax.

    game, *named = arguments.words or GAMES[:1]
    if (game := game.lower()) not in GAMES:
        raise unknown("game to play", game, GAMES)
    failed = unused(settings, {})
    for name in sorted(failed.keys() & arguments.values):
        if getattr(settings, name):
            raise UserError(refusal(settings, None, name, failed))
    if not settings.terminal:
        check_extra("flask", "play", "the page (unlike --terminal)")
    folder = RunFolder.new(settings.out, "play")
    env, policy, partner = _set_up(game, named, arguments.values)
    if settings.seat >= env.num_agents:
        raise UserError(f"seat must be from 0 to {env.num_agents - 1}, not {settings.seat}.")
    label, scale = Path(partner).name or partner, value_scale_of(partner)
    names = [label + f"-{i + 1}" * (env.num_agents > 2) for i in range(env.num_agents)]
    names[settings.seat] = settings.name[:40] or "You"
    coach = Coach(env, policy) if settings.coach and not settings.terminal else None
    seat, save = settings.seat, folder.write_file
    series = Series(env, policy, seat, names, settings.seed, save, scale, coach)
    with folder.claimed():
        try:
            with contextlib.suppress(KeyboardInterrupt):
                _play(series, settings, folder.path, arguments.stream)
        finally:
            with deferred_signals():  # A closed terminal may send its hangup twice.
                series.close()
    if saved := any(folder.path.glob("*")):
        again = "`jaxmarl-coop watch FILE` shows a game again."
        print(f"Saved in {folder.path}. {again}", file=arguments.stream)
    out = str(folder.path) if saved else None
    return {"score": series.match.referee.score, "games": series.games, "out": out}


def _set_up(game: str, named: list[str], given: Mapping[str, str]) -> tuple[Hanabi, Policy, str]:
    """Return the game, the partner and its name. A trained partner brings its own rules."""
    if named:
        (partner,) = load_players(named)
    else:
        env: Any = registry.make(game, **env_options(game, given))
        partner = default_partner(env)
    has_rules = partner.trained and isinstance(partner.trained.env, Hanabi)
    env, (policy,) = set_up_team([partner], PlayerSettings(env=None if has_rules else game), given)
    refuse_unused_rules(env, given)
    return env, policy, partner.name


def _play(series: Series, settings: Settings, folder: Path, stream: TextIO) -> None:
    """Play one game in the terminal, or serve the page until the person stops the command."""
    if settings.terminal:
        return play_in_terminal(series, sys.stdin, stream)
    from ..play.server import listen  # Not above: Flask is an extra.

    server, address = listen(series, settings.port)
    print(f"Play at {address} and stop with Ctrl-C.", file=stream, flush=True)
    # Without a display, Python would start a text browser in this terminal.
    has_display = sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
    opens = settings.browser and has_display
    with _in_browser(address, folder) if opens else contextlib.nullcontext():
        server.serve_forever()


@contextlib.contextmanager
def _in_browser(address: str, folder: Path) -> Iterator[None]:
    """Open a secret address through a private file, since any user can read a command line.

    The file lies beside the games: a browser from a snap can read neither /tmp nor hidden folders.
    """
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
