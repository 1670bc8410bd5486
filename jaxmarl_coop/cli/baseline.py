"""`jaxmarl-coop baseline`."""

import dataclasses
from typing import Any

from .. import registry
from .._display.tables import as_columns
from .._io.csv_file import as_csv
from ..capabilities import Itemised, Searched, require
from ..errors import UserError
from ..evaluation import evaluate
from ..runner.machine import enable_compile_cache
from ..runner.program import LATER, seed_key
from ..runner.run import env_options, game_name
from ..runner.stopping import deferred_signals
from ..settings import setting
from ..settings.conditions import check_options
from .arguments import Arguments, key_table, refuse_extra
from .table import (
    SearchSettings,
    read_table_settings,
    score_as_data,
    score_in_words,
    search_baseline,
)

_USAGE = """usage: jaxmarl-coop baseline GAME [env.<option>=value ...] [key=value ...] [--json]

Search for the best fixed actions, such as a supply network's static (s, S) levels, and score them
on fresh games. It writes levels.csv and a policy, so the folder works like a run folder."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Settings(SearchSettings):
    env: str | None = setting(None, "The game, if it is not named as a word")
    out: str | None = setting(None, "A new or empty folder for the results; none: one under runs/")


def command(arguments: Arguments) -> dict[str, Any] | None:
    """Search, score and save."""
    if arguments.help:
        print(_USAGE, key_table("Keys", _Settings), sep="\n")
        return None
    from .._io.policy_file import FILE_NAME, save_policy  # Not above: `--help` should not wait.
    from ..runner.folder import RunFolder

    settings = read_table_settings(_Settings, arguments)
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
        policy, columns = search_baseline(env, settings, arguments.stream)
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
