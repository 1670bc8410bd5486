"""Hanabi's part of the `watch` command. Each function returns a score, and files by name."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxmarl_coop import registry
from jaxmarl_coop.cli._players import Player, PlayerSettings, set_up_team
from jaxmarl_coop.cli.watch import Settings
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.policy import Policy
from jaxmarl_coop.settings import values_of

from ..game import Hanabi
from ..play.match import Match, deal
from ..play.page import replay_page
from ..play.records import exports, read_record
from ..play.value_scale import value_scale_of
from ._shared import GAMES, default_partner, refuse_unused_rules

Shown = tuple[float, dict[str, bytes]]


def show_team(
    env: Hanabi, team: list[Policy], names: list[str], settings: Settings, given: Mapping[str, str]
) -> Shown:
    """Let the policies of `team`, which the user called `names`, play one game."""
    refuse_unused_rules(env, given)
    labels = [f"{Path(names[i % len(names)]).name}-{i + 1}" for i in range(env.num_agents)]
    match = Match(deal(env, labels, settings.seed), team, settings.seed)
    match.play_on()
    return _replay(match, names)


def show_file(
    path: Path, players: list[Player], settings: Settings, given: Mapping[str, str]
) -> Shown:
    """Replay a recorded game, with the move that `players` would have made on every turn.

    The rules are those that the keys or a trained policy name, or else the file's own.
    """
    env: Any = None
    trained = any(player.trained for player in players)
    if settings.env or trained or any(key.startswith("env.") for key in given):
        game = PlayerSettings(env=settings.env or (None if trained else "hanabi"))
        env, _ = set_up_team(players or [Player("random", None)], game, given)
        if registry.describe(env)[0] not in GAMES:
            raise UserError(f"{path} is read as a game of Hanabi, which {env} is not.")
    record = read_record(path, settings.game, env)
    settings.refuse_unused(given, record.env, recorded=True)
    refuse_unused_rules(record.env, given)
    if "env.max_len" in given and record.env.max_len:
        raise UserError(
            f"env.max_len={given['env.max_len']} would have no effect: a FILE is shown to its "
            "end. Leave it out."
        )
    players = players or [default_partner(record.env)]
    options = {f"env.{name}": value for name, value in values_of(record.env).items()}
    _, team = set_up_team(players, PlayerSettings(env="hanabi", greedy=settings.greedy), options)
    return _replay(Match(record, team), [player.name for player in players])


def _replay(match: Match, names: Sequence[str]) -> Shown:
    adviser = Path(names[0]).name if len(names) == 1 else ""
    page = replay_page(match, adviser, list(map(value_scale_of, names)))
    files = {f"game{end}": content for end, content in exports(match.record).items()}
    return match.referee.score, {"game.html": page.encode(), **files}
