"""What the commands that seat policies share: their keys, and finding the players and the game."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TextIO, TypeVar, cast

from .. import registry
from ..capabilities import Searched
from ..env import Env
from ..errors import UserError
from ..evaluation import Evaluation, check_seating
from ..policy import Policy
from ..runner.machine import enable_compile_cache
from ..runner.program import SEARCH, seed_key
from ..runner.run import env_options, game_name
from ..settings import from_values, setting
from ..settings.conditions import check_options
from .arguments import Arguments


@dataclasses.dataclass(frozen=True, kw_only=True)
class GamesSettings:
    """Which games are played."""

    games: int = setting(5000, "Games to play at a table", low=1, high=10**7)
    seed: int = setting(
        0, "Decides the games; none of them was seen in training", low=0, high=2**31 - 1
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchSettings(GamesSettings):
    """For the commands that may search for a baseline."""

    rounds: int = setting(400, "The length of a search for fixed actions", low=1, high=10**6)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TableSettings(GamesSettings):
    """The keys beside `env.<option>`."""

    env: str | None = setting(None, "The game; none: that of the first trained policy")
    greedy: bool | None = setting(None, "Play the best action, or sample; none: as saved")


S = TypeVar("S")


def read_table_settings(kind: type[S], arguments: Arguments) -> S:
    """The command's own keys."""
    values = arguments.values.items()
    return from_values(kind, {key: value for key, value in values if not key.startswith("env.")})


def seat(
    names: Sequence[str], settings: TableSettings, values: Mapping[str, str]
) -> tuple[Env[Any], list[Policy]]:
    """The game, under the standard rules unless an option says otherwise, and the policies."""
    from ..conformance import check_shapes  # Not above: `--help` should not wait for flax.
    from ..evaluation.players import scripted_players, trained

    enable_compile_cache()
    found: dict[str, Any] = {name: policy for name in names if (policy := trained(name))}
    if settings.greedy is not None:
        if not found:
            raise UserError(
                "greedy= applies to trained policies, and only scripted ones are named."
            )
        found = {name: dataclasses.replace(p, greedy=settings.greedy) for name, p in found.items()}
    if settings.env is None and found:
        game, options = registry.describe(next(iter(found.values())).env.standard())
    else:
        game, options = game_name(settings.env), {}
    given = env_options(game, values)
    env = registry.make(game, **options | given)
    if env.standard() != env:
        env = registry.make(game, **registry.describe(env.standard())[1] | given)
    check_options(env, given)
    check_shapes(env)
    table = [[found[name]] if name in found else scripted_players(name, env) for name in names]
    for name, own in zip(names, table, strict=True):
        if len(own) > 1:
            raise UserError(f"{name} stands for {len(own)} partners. Name one, as table-DIGITS.")
    return env, [own[0] for own in table]


def seat_one_table(
    names: Sequence[str], game: str | None, greedy: bool | None, values: Mapping[str, str]
) -> tuple[Env[Any], list[Policy]]:
    """`seat`, for policies that sit down together."""
    env, policies = seat(names, TableSettings(env=game, greedy=greedy), values)
    check_seating(env, policies)
    return env, policies


def score_in_words(result: Evaluation) -> str:
    """Return a score with its standard error, which one game alone cannot give."""
    if result.games == 1:
        return f"score {result.score:.2f} in one game"
    return f"score {result.score:.2f} +- {result.error:.2f} over {result.games:,} games"


def score_as_data(result: Evaluation) -> dict[str, Any]:
    """Return the same for `--json`, where an unknown error is null."""
    return dataclasses.asdict(result) | ({"error": None} if result.games == 1 else {})


def search_baseline(
    env: Env[Any], settings: SearchSettings, stream: TextIO
) -> tuple[Policy, dict[str, list[int]]]:
    """The best fixed actions that the game finds, as a policy and in the game's own terms."""
    from ..baseline import fixed_policy  # Not above: `--help` should not wait for flax.

    print(f"Searching for the best fixed actions, in {settings.rounds} rounds...", file=stream)
    found = cast(Searched, env).search(seed_key(settings.seed, SEARCH), settings.rounds)
    return fixed_policy(env, found.actions), found.columns
