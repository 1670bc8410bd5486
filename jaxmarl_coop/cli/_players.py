"""What the commands that play games share: their keys, and setting up the players and the game."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .. import registry
from ..env import Env
from ..errors import UserError
from ..evaluation import Evaluation, check_seating
from ..policy import Policy
from ..runner.machine import enable_compile_cache
from ..runner.run import env_options, game_name
from ..settings import setting
from ..settings.conditions import check_options


@dataclasses.dataclass(frozen=True, kw_only=True)
class GamesSettings:
    """The keys that say how many games are played, and which."""

    games: int = setting(5000, "Games that each team plays", low=1, high=10**7)
    seed: int = setting(
        0, "Decides the games; none of them was seen in training", low=0, high=2**31 - 1
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class PlayerSettings:
    """The keys that say which game the named policies play, and how they choose actions."""

    env: str | None = setting(None, "The game; none: that of the first trained policy")
    greedy: bool | None = setting(None, "Play the best action, or sample; none: as saved")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """The key of the commands that may search for a baseline."""

    rounds: int = setting(400, "The length of the search for each baseline", low=1, high=10**6)


class Player(NamedTuple):
    """A player that a user has named. A scripted one is built once the game is known."""

    name: str
    trained: Any  # its NetworkPolicy, or None for a scripted player


def load_players(names: Sequence[str], env: str | None = None) -> list[Player]:
    """Return the players of `names`, reading each trained policy from its file once."""
    from ..evaluation.players import trained  # Not above: `--help` should not wait for flax.

    enable_compile_cache()
    saved = {x: trained(x) for x in dict.fromkeys(names) if registry.run_path(x).exists()}
    game = game_name(env) if env else next((one.env for one in saved.values() if one), None)
    return [Player(name, saved.get(name) or trained(name, game)) for name in names]


def set_up(
    players: Sequence[Player], settings: PlayerSettings, values: Mapping[str, Any]
) -> tuple[Env[Any], list[Policy]]:
    """Return the game and the players' policies.

    The game has the standard rules, except for the `env.<option>` keys among `values`.
    """
    trained = [player.trained for player in players if player.trained]
    if settings.greedy is not None and not trained:
        raise UserError("greedy= applies to trained policies, and only scripted ones are named.")
    if settings.env is None and trained:
        env = _make_game(*registry.describe(trained[0].env.standard()), values)
    else:
        env = _make_game(game_name(settings.env), {}, values)
    return env, [_policy(player, env, settings.greedy) for player in players]


def set_up_team(
    players: Sequence[Player], settings: PlayerSettings, values: Mapping[str, Any]
) -> tuple[Env[Any], list[Policy]]:
    """Do as `set_up` does, and refuse players that cannot fill the seats of one game."""
    env, policies = set_up(players, settings, values)
    check_seating(env, policies)
    return env, policies


def score_in_words(result: Evaluation) -> str:
    """Return a score with its standard error, which one game alone cannot give."""
    if result.games == 1:
        return f"score {result.score:.2f} in one game"
    if math.isnan(result.error):
        return f"score {result.score:.2f} over {result.games:,} games"
    return f"score {result.score:.2f} +- {result.error:.2f} over {result.games:,} games"


def score_as_data(result: Evaluation) -> dict[str, Any]:
    """Return a score for `--json`, where an unknown error is null."""
    unknown = result.games == 1 or math.isnan(result.error)
    data = {name: x for name, x in dataclasses.asdict(result).items() if name != "metric_errors"}
    return data | ({"error": None} if unknown else {})


def _make_game(game: str, options: dict[str, Any], values: Mapping[str, Any]) -> Env[Any]:
    from ..conformance import check_shapes

    given = env_options(game, values)
    env = registry.make(game, **options | given)
    if env.standard() != env:
        env = registry.make(game, **registry.describe(env.standard())[1] | given)
    check_options(env, given)
    check_shapes(env)
    return env


def _policy(player: Player, env: Env[Any], greedy: bool | None) -> Policy:
    from ..evaluation.players import scripted_players

    name, policy = player
    if policy:
        return policy if greedy is None else dataclasses.replace(policy, greedy=greedy)
    if len(found := scripted_players(name, env)) > 1:
        raise UserError(f"{name} stands for {len(found)} partners. Name one, as table-DIGITS.")
    return found[0]
