"""The `baseline` command, which searches for the best simple rule of a `Searched` game."""

import dataclasses
from typing import Any

from jaxmarl_coop import registry
from jaxmarl_coop._display.tables import as_columns
from jaxmarl_coop._io.text_file import as_csv
from jaxmarl_coop.capabilities import Itemised, Searched, require
from jaxmarl_coop.cli._players import GamesSettings, SearchSettings, score_as_data, score_in_words
from jaxmarl_coop.cli.arguments import Arguments, Command, refuse_extra
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import joined, play_batches
from jaxmarl_coop.runner.machine import enable_compile_cache
from jaxmarl_coop.runner.program import LATER, seed_key
from jaxmarl_coop.runner.run import env_options, game_name
from jaxmarl_coop.runner.stopping import deferred_signals
from jaxmarl_coop.settings import setting
from jaxmarl_coop.settings.conditions import check_options

from ..baselines import RULES
from . import intervals


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(SearchSettings, GamesSettings):
    env: str | None = setting(None, "The game, if it is not named as a word")
    out: str | None = setting(None, "A new or empty folder for the results; none: one under runs/")
    rule: str = setting(
        "best", "The kind of rule; best: whichever earns most in training", choices=("best", *RULES)
    )


@Command(
    "jaxmarl-coop baseline GAME [env.<option>=value ...] [key=value ...] [--json]",
    Settings,
    passes_on="env.",
)
def run(settings: Settings, arguments: Arguments) -> dict[str, Any]:
    """Search for the best simple rule: static (s, S), echelon base-stock or a forecast's levels.

    It scores the rule on fresh games, and writes levels.csv and a policy, so the folder works like
    a run folder. In a game that is no supply network, the rule is a fixed action for each seat.
    """
    from jaxmarl_coop._io.policy_file import FILE_NAME, save_policy  # Not above: these import flax.
    from jaxmarl_coop.runner.folder import RunFolder

    from .searching import rules_for, search_baseline, title

    names = [*arguments.words, *filter(None, [settings.env])]
    if not names:
        raise UserError("name a game, as in: jaxmarl-coop baseline inventory.")
    refuse_extra(names[1:])
    game = game_name(names[0])
    env = registry.make(game, **(options := env_options(game, arguments.values)))
    check_options(env, options)
    require(env, Searched, "baseline")
    rules, stream = rules_for(env, settings.rule), arguments.stream
    folder = RunFolder.new(settings.out, f"baseline-{game.rpartition(':')[2]}")
    enable_compile_cache()
    with folder.locked():
        found = [search_baseline(env, x, settings.seed, settings.rounds, stream) for x in rules]
        rule, policy, columns, _ = max(found, key=lambda baseline: baseline.profit)
        seats = env.seat_names() if isinstance(env, Itemised) else map(str, range(env.num_agents))
        rows = [["name", *columns], *zip(seats, *columns.values(), strict=True)]
        with deferred_signals():  # The search is kept, even if its scoring is then stopped.
            folder.write_game_files(env)
            save_policy(policy, folder.path / FILE_NAME)
            folder.write_file("levels.csv", as_csv(rows))
    print(f"\n{title(env, rule)}:\n{as_columns(rows)}\nSaved in {folder.path}", file=stream)
    games = play_batches(env.standard(), policy, seed_key(settings.seed, LATER), settings.games)
    result = intervals.evaluation(env.standard(), joined(games))
    print(score_in_words(result), file=stream)
    print("  ".join(f"{name} {x:.4g}" for name, x in result.metrics.items()), file=stream)
    levels = {row[0]: dict(zip(columns, row[1:], strict=True)) for row in rows[1:]}
    return score_as_data(result) | {"rule": rule, "levels": levels, "out": str(folder.path)}
