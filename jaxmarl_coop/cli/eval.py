"""The `eval` command, which scores policies."""

import dataclasses
from typing import Any

from .. import registry
from ..capabilities import Itemised, Searched, Solved, require
from ..errors import UserError
from ..evaluation import evaluate
from ..runner.program import LATER, seed_key
from ..settings import setting
from . import _players, _search
from ._players import GamesSettings, PlayerSettings, SearchSettings
from .arguments import Arguments, Command


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(SearchSettings, PlayerSettings, GamesSettings):
    baseline: str | None = setting(
        "search", "A policy to compare with; search: the best simple rule; or none (inventory)"
    )
    out: str | None = setting(
        None, "A new or empty folder for the report; none: one under runs/ (inventory)"
    )
    search: bool = setting(
        False, "Improve each move by search, in 200 games unless games= is given"
    )
    belief: str = setting(
        "particles", "What a search guesses by: particles, exact or a belief's run"
    )


@Command(
    "jaxmarl-coop eval POLICY [POLICY ...] [key=value ...] [--json]",
    Settings,
    passes_on="env.",
    no_words="name a run folder, a policy file or a scripted player to evaluate.",
    groups=((_search.PREFIX, _search.Keys),),
)
def run(settings: Settings, arguments: Arguments) -> dict[str, Any]:
    """Score one policy in all seats, or one for each seat, on fresh games under the standard rules.

    A policy is a run folder, a policy file, or a scripted player from `jaxmarl-coop list`.
    env.<option>=value changes an option of the game.
    For a supply network it also reports each node, compares with a baseline, and writes both out.
    search=true plays the same deals with and without search at test time, and reports the gain.
    """
    keys = _search_keys(settings, arguments)
    players = _players.load_players(arguments.words, settings.env)
    env, team = _players.set_up_team(players, settings, arguments.values)
    if "rounds" in arguments.values:
        require(env, Searched, "rounds=")
        if settings.baseline != "search":
            raise UserError("rounds= is the length of a search, so it needs baseline=search.")
    compared = "baseline" in arguments.values and settings.baseline is not None
    if settings.out or compared:
        require(env, Itemised, "eval with out= or baseline=")
    key = seed_key(settings.seed, LATER)
    if keys:
        games = settings.games if "games" in arguments.values else _search.GAMES
        searched = _search.evaluate(env, team, key, games, keys, settings.belief, arguments)
        result, more, text = searched
    elif isinstance(env, Itemised):
        result, more, text = registry.load(registry.EVAL_ACCOUNTS)(env, team, settings, arguments)
    else:
        result = evaluate(env, team, key, settings.games)
        more, text = {}, ""

    known = {"optimum": env.optimum()} if isinstance(env, Solved) else {}
    if not arguments.json:
        best = f"; the optimum is {known['optimum']:.2f}" if known else ""
        print(_players.score_in_words(result) + best)
        print("  ".join(f"{name} {value:.3g}" for name, value in result.metrics.items()) + text)
    game, options = registry.describe(env)
    return _players.score_as_data(result) | known | more | {"env": game, "options": options}


def _search_keys(settings: Settings, arguments: Arguments) -> _search.Keys | None:
    """Return the keys of a search if there is one, and else refuse any that was given."""
    if settings.search:
        return _search.read_keys(arguments.values)
    for key in arguments.values:
        if key == "belief" or key.startswith(_search.PREFIX):
            raise UserError(f"{key}= would have no effect: it needs search=true.")
    return None
