"""The `baseline` command, which searches for the best fixed actions of a `Searched` game."""

import dataclasses
from typing import Any

from jaxmarl_coop import registry
from jaxmarl_coop._display.tables import as_columns
from jaxmarl_coop._io.text_file import as_csv
from jaxmarl_coop.capabilities import Itemised, Searched, require
from jaxmarl_coop.cli._players import GamesSettings, SearchSettings, score_as_data, score_in_words
from jaxmarl_coop.cli.arguments import Arguments, Command, refuse_extra
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import evaluate
from jaxmarl_coop.runner.machine import enable_compile_cache
from jaxmarl_coop.runner.program import LATER, seed_key
from jaxmarl_coop.runner.run import env_options, game_name
from jaxmarl_coop.runner.stopping import deferred_signals
from jaxmarl_coop.settings import setting
from jaxmarl_coop.settings.conditions import check_options


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(SearchSettings, GamesSettings):
    env: str | None = setting(None, "The game, if it is not named as a word")
    out: str | None = setting(None, "A new or empty folder for the results; none: one under runs/")


@Command(
    "jaxmarl-coop baseline GAME [env.<option>=value ...] [key=value ...] [--json]",
    Settings,
    passes_on="env.",
)
def run(settings: Settings, arguments: Arguments) -> dict[str, Any]:
    """Search for the best fixed actions, such as a supply network's static (s, S) levels.

    It scores them on fresh games, and writes levels.csv and a policy, so the folder works like a
    run folder.
    """
    from jaxmarl_coop._io.policy_file import FILE_NAME, save_policy  # Not above: these import flax.
    from jaxmarl_coop.runner.folder import RunFolder

    from .fixed_policy import search_baseline

    names = [*arguments.words, *filter(None, [settings.env])]
    if not names:
        raise UserError("name a game, as in: jaxmarl-coop baseline inventory.")
    refuse_extra(names[1:])
    game = game_name(names[0])
    env = registry.make(game, **(options := env_options(game, arguments.values)))
    check_options(env, options)
    require(env, Searched, "baseline")
    folder = RunFolder.new(settings.out, f"baseline-{game.rpartition(':')[2]}")
    enable_compile_cache()
    with folder.locked():
        policy, columns = search_baseline(env, settings.seed, settings.rounds, arguments.stream)
        seats = env.seat_names() if isinstance(env, Itemised) else map(str, range(env.num_agents))
        rows = [["name", *columns], *zip(seats, *columns.values(), strict=True)]
        with deferred_signals():  # The search is kept, even if its scoring is then stopped.
            folder.write_game_files(env)
            save_policy(policy, folder.path / FILE_NAME)
            folder.write_file("levels.csv", as_csv(rows))
    print(as_columns(rows), f"Saved in {folder.path}", sep="\n", file=arguments.stream)
    result = evaluate(env.standard(), policy, seed_key(settings.seed, LATER), settings.games)
    print(score_in_words(result), file=arguments.stream)
    levels = {row[0]: dict(zip(columns, row[1:], strict=True)) for row in rows[1:]}
    return score_as_data(result) | {"levels": levels, "out": str(folder.path)}
