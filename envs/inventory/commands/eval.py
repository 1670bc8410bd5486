"""What `eval` adds for an `Itemised` game: each seat's accounts, and baselines to compare with."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop._display import plots
from jaxmarl_coop._display.tables import as_columns
from jaxmarl_coop._io.text_file import as_csv
from jaxmarl_coop.capabilities import Itemised, Searched
from jaxmarl_coop.cli.arguments import Arguments
from jaxmarl_coop.cli.eval import Settings
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import Evaluation, Rollout, joined, measure_score, play_batches
from jaxmarl_coop.evaluation.players import players
from jaxmarl_coop.policy import Policy
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.program import LATER, seed_key
from jaxmarl_coop.runner.stopping import deferred_signals

from . import comparison, intervals
from .searching import rules_for, search_baseline, title


class Accounts(NamedTuple):
    """The results of one team."""

    games: dict[str, np.ndarray]  # float[games], each game's metrics
    by_seat: dict[str, np.ndarray]  # float[agents], the game's summary of a mean game
    episode: dict[str, np.ndarray]  # float[steps, agents], the items of the first game


Results = Mapping[str, Accounts]  # of "policy", and of the best "baseline" if there is one


def report_accounts(
    env: Any, team: Sequence[Policy], settings: Settings, arguments: Arguments
) -> tuple[Evaluation, dict[str, Any], str]:
    """Write the report's files, and return the score, more entries for `--json`, and more text."""
    folder, rivals = RunFolder.new(settings.out, "eval"), dict[str, Policy]()
    if settings.baseline not in ("search", None):
        rivals["baseline"], *others = players([str(settings.baseline)], env)
        if others:
            raise UserError(
                f"baseline={settings.baseline} holds {1 + len(others)} seeds. Name one."
            )
    key, titles = seed_key(settings.seed, LATER), {"policy": "policy", "baseline": "baseline"}
    with folder.locked():
        if settings.baseline == "search" and isinstance(env, Searched):
            for rule in rules_for(cast(Any, env)):
                found = search_baseline(env, rule, settings.seed, settings.rounds, arguments.stream)
                rivals[rule], titles[rule] = found.policy, title(cast(Any, env), rule)
        teams = {"policy": team} | {name: [policy] for name, policy in rivals.items()}
        audits = {name: _audit(env, own, key, settings.games) for name, own in teams.items()}
        compared = comparison.Comparison(env, {name: x.games for name, x in audits.items()}, titles)
        result = intervals.evaluation(env, audits["policy"].games)
        results = {"policy": audits["policy"]}
        if compared.best:
            results["baseline"] = audits[compared.best]
        with deferred_signals():
            _write(folder, env, results)

    data, lines = compared.as_data(), [""]
    for label, accounts in results.items():
        rows = list(_seat_rows(env, accounts))
        by_seat = {
            name: dict(zip(accounts.by_seat, map(float, x), strict=True)) for name, *x in rows
        }
        (data if label == "policy" else data[label])["by_seat"] = by_seat
        name = titles[compared.best if label == "baseline" else label]
        lines += ["", f"{name}:", as_columns([["name", *accounts.by_seat], *rows])]
    lines += ["", compared.as_text(), f"Saved in {folder.path}"]
    return result, data | {"out": str(folder.path)}, "\n".join(lines)


def _audit(env: Any, team: Sequence[Policy], key: Array, games: int) -> Accounts:
    """Play the games that `evaluate` would. Teams that get the same key have the same luck."""
    batches, totals, episode = [], dict[str, Any](), dict[str, Any]()
    for batch, items in play_batches(env, team, key, games, _measure):
        for name, steps in items.items():
            totals[name] = totals.get(name, 0) + steps.sum(axis=(0, 1), dtype=float) / games
            episode.setdefault(name, steps[0, : batch["length"][0]].copy())
        batches.append(batch)
    return Accounts(joined(batches), env.item_summary(totals), episode)


def _measure(env: Any, game: Rollout) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return a game's metrics, and its f32[steps, agents] items after each step."""

    def after_each_step(before: Array, final: Array) -> Array:
        return jnp.where(game.live[:, None], jnp.concatenate([before[1:], final[None]]), 0)

    items = jax.tree.map(after_each_step, jax.vmap(env.items)(game.states), env.items(game.final))
    return measure_score(env, game), items


def _write(folder: RunFolder, env: Itemised, results: Results) -> None:
    """Write summary.csv, and the first game as episode.csv and episode.png."""
    names, first = env.seat_names(), results["policy"]
    summary: list[Sequence[Any]] = [["player", "name", *first.by_seat]]
    episode: list[Sequence[Any]] = [["player", "period", "name", *first.episode]]
    plotted = {}
    for label, accounts in results.items():
        summary += [[label, *row] for row in _seat_rows(env, accounts)]
        for period, items in enumerate(zip(*accounts.episode.values(), strict=True), 1):
            episode += [[label, period, *row] for row in zip(names, *items, strict=True)]
        plotted[label] = {item: accounts.episode[item] for item in env.plotted_items()}
    folder.write_file("summary.csv", as_csv(summary))
    folder.write_file("episode.csv", as_csv(episode))
    folder.write_file("episode.png", plots.seat_panels(plotted, names))


def _seat_rows(env: Itemised, accounts: Accounts) -> Iterator[tuple[Any, ...]]:
    return zip(env.seat_names(), *accounts.by_seat.values(), strict=True)
