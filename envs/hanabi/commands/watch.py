"""Hanabi's part of the `watch` command. Each function returns a score, and files by name."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxmarl_coop import registry
from jaxmarl_coop.cli._players import Player, PlayerSettings, set_up_team
from jaxmarl_coop.cli.watch import Settings
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.policy import Policy
from jaxmarl_coop.runner.display import Display
from jaxmarl_coop.settings import values_of

from ..game import Hanabi
from ..play.coach import Coach, Review
from ..play.match import Match, deal
from ..play.page import replay_page
from ..play.records import exports, read_record
from ..play.value_scale import value_scale_of
from ._shared import GAMES, default_partner, refuse_unused_rules

Shown = tuple[float, dict[str, bytes]]
Later = Callable[[Display], dict[str, bytes]]  # Slow work, and the files that it then replaces.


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
) -> tuple[Shown, Later | None]:
    """Replay a recorded game, with the move that `players` would have made on every turn.

    The second result is the coach's work, which can wait until the page has been written.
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
    match, names = Match(record, team), [player.name for player in players]
    review = Review(match, range(record.env.players)) if settings.coach else None

    def coach(display: Display) -> dict[str, bytes]:
        assert review
        display.say("The coach is working out what each move cost. The page can be used meanwhile.")
        for done in Coach(record.env, team[0]).work(review):
            display.advance(done, len(record.moves), f"move {done}/{len(record.moves)}")
        done_or_not = f"has nothing to say: {review.refusal}" if review.refusal else "has finished."
        display.say(f"The coach {done_or_not} Reload the page.")
        return _replay(match, names, review)[1]

    return _replay(match, names, review), coach if review else None


def _replay(match: Match, names: Sequence[str], review: Review | None = None) -> Shown:
    adviser = Path(names[0]).name if len(names) == 1 else ""
    page = replay_page(match, adviser, list(map(value_scale_of, names)), review)
    files = {f"game{end}": content for end, content in exports(match.record).items()}
    return match.referee.score, {"game.html": page.encode(), **files}
