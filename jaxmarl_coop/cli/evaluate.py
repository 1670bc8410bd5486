"""`jaxmarl-coop eval`."""

import dataclasses
from typing import Any

from .. import registry
from ..capabilities import Solved
from ..errors import UserError
from ..evaluation import evaluate
from ..runner.program import LATER, seed_key
from .arguments import Arguments, key_table
from .table import TableSettings, read_table_settings, seat

_USAGE = """usage: jaxmarl-coop eval POLICY [POLICY ...] [key=value ...] [--json]

Score one policy in all seats, or one for each seat, on fresh games under the standard rules.
A policy is a run folder, a policy file, or a scripted player from `jaxmarl-coop list`.
env.<option>=value changes an option of the game."""


def command(arguments: Arguments) -> dict[str, Any] | None:
    """Score a table of policies."""
    if arguments.help:
        print(_USAGE, key_table("Keys", TableSettings), sep="\n")
        return None
    settings = read_table_settings(TableSettings, arguments)
    if not arguments.words:
        raise UserError("name a run folder, a policy file or a scripted player to evaluate.")
    env, table = seat(arguments.words, settings, arguments.values)
    result = evaluate(env, table, seed_key(settings.seed, LATER), settings.games)

    known = {"optimum": env.optimum()} if isinstance(env, Solved) else {}
    if not arguments.json:
        best = f"; the optimum is {known['optimum']:.2f}" if known else ""
        print(f"score {result.score:.2f} +- {result.error:.2f} over {result.games:,} games{best}")
        print("  ".join(f"{name} {value:.3g}" for name, value in result.metrics.items()))
    game, options = registry.describe(env)
    return dataclasses.asdict(result) | known | {"env": game, "options": options}
