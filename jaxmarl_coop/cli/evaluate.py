"""`jaxmarl-coop eval`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from .. import registry
from ..accounts import audit
from ..capabilities import Itemised, Searched, Solved, require
from ..env import Env
from ..errors import UserError
from ..evaluation import Evaluation, check_seating, evaluate
from ..policy import Policy
from ..runner.program import LATER, seed_key
from ..runner.stopping import deferred_signals
from ..settings import setting
from . import report
from .arguments import Arguments, key_table
from .table import (
    SearchSettings,
    TableSettings,
    read_table_settings,
    score_as_data,
    score_in_words,
    search_baseline,
    seat,
)

_USAGE = """usage: jaxmarl-coop eval POLICY [POLICY ...] [key=value ...] [--json]

Score one policy in all seats, or one for each seat, on fresh games under the standard rules.
A policy is a run folder, a policy file, or a scripted player from `jaxmarl-coop list`.
env.<option>=value changes an option of the game.
For a supply network it also reports each node, compares with a baseline, and writes both out."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Settings(SearchSettings, TableSettings):
    baseline: str | None = setting(
        "search", "A policy to compare with; search: the best fixed actions; or none (inventory)"
    )
    out: str | None = setting(
        None, "A new or empty folder for the report; none: one under runs/ (inventory)"
    )


def command(arguments: Arguments) -> dict[str, Any] | None:
    """Score a table of policies."""
    if arguments.help:
        print(_USAGE, key_table("Keys", _Settings), sep="\n")
        return None
    settings = read_table_settings(_Settings, arguments)
    if not arguments.words:
        raise UserError("name a run folder, a policy file or a scripted player to evaluate.")
    env, table = seat(arguments.words, settings, arguments.values)
    if "rounds" in arguments.values:
        require(env, Searched, "rounds=")
        if settings.baseline != "search":
            raise UserError("rounds= is the length of a search, so it needs baseline=search.")
    compared = "baseline" in arguments.values and settings.baseline is not None
    if isinstance(env, Itemised) or settings.out or compared:
        result, more, text = _itemise(env, table, settings, arguments)
    else:
        result = evaluate(env, table, seed_key(settings.seed, LATER), settings.games)
        more, text = {}, ""

    known = {"optimum": env.optimum()} if isinstance(env, Solved) else {}
    if not arguments.json:
        best = f"; the optimum is {known['optimum']:.2f}" if known else ""
        print(score_in_words(result) + best)
        print("  ".join(f"{name} {value:.3g}" for name, value in result.metrics.items()) + text)
    game, options = registry.describe(env)
    return score_as_data(result) | known | more | {"env": game, "options": options}


def _itemise(
    env: Env[Any], table: Sequence[Policy], settings: _Settings, arguments: Arguments
) -> tuple[Evaluation, dict[str, Any], str]:
    from ..evaluation.players import players  # Not above: `--help` should not wait for flax.
    from ..runner.folder import RunFolder

    itemised = require(env, Itemised, "eval with out= or baseline=")
    folder, seated = RunFolder.new(settings.out, "eval"), {"policy": table}
    check_seating(env, table)
    if settings.baseline not in ("search", None):
        seated["baseline"] = found = players([str(settings.baseline)], env)
        if found[1:]:
            raise UserError(f"baseline={settings.baseline} holds {len(found)} seeds. Name one.")
    with folder.locked():
        if settings.baseline == "search" and isinstance(env, Searched):
            seated["baseline"] = [search_baseline(env, settings, arguments.stream)[0]]
        key = seed_key(settings.seed, LATER)
        tables = {label: audit(env, own, key, settings.games) for label, own in seated.items()}
        with deferred_signals():
            report.write(folder.path, itemised, tables)
    data = report.as_data(itemised, tables) | {"out": str(folder.path)}
    text = f"\n{report.as_text(itemised, tables)}\nSaved in {folder.path}"
    return tables["policy"].evaluation, data, text
