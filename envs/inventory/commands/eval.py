"""What `eval` adds for an `Itemised` game: each seat's accounts, and a baseline to compare with."""

import dataclasses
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
from jaxmarl_coop.env import Env
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import (
    Evaluation,
    Rollout,
    joined,
    measure_score,
    play_batches,
    summarize,
)
from jaxmarl_coop.evaluation.players import players
from jaxmarl_coop.policy import Policy
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.program import LATER, seed_key
from jaxmarl_coop.runner.stopping import deferred_signals
from jaxmarl_coop.statistics import Estimate

from .fixed_policy import search_baseline


class Accounts(NamedTuple):
    """The results of one team."""

    evaluation: Evaluation
    scores: np.ndarray  # float[games]
    by_seat: dict[str, np.ndarray]  # float[agents], the game's summary of a mean game
    episode: dict[str, np.ndarray]  # float[steps, agents], the items of the first game


Results = Mapping[str, Accounts]  # of "policy", and of "baseline" if there is one


def report_accounts(
    env: Env[Any], team: Sequence[Policy], settings: Settings, arguments: Arguments
) -> tuple[Evaluation, dict[str, Any], str]:
    """Write the report's files, and return the score, more entries for `--json`, and more text."""
    folder, teams = RunFolder.new(settings.out, "eval"), {"policy": team}
    if settings.baseline not in ("search", None):
        teams["baseline"] = found = players([str(settings.baseline)], env)
        if found[1:]:
            raise UserError(f"baseline={settings.baseline} holds {len(found)} seeds. Name one.")
    itemised, key = cast(Itemised, env), seed_key(settings.seed, LATER)
    with folder.locked():
        if settings.baseline == "search" and isinstance(env, Searched):
            baseline, _ = search_baseline(env, settings.seed, settings.rounds, arguments.stream)
            teams["baseline"] = [baseline]
        results = {label: _audit(env, own, key, settings.games) for label, own in teams.items()}
        with deferred_signals():
            _write(folder, itemised, results)
    data = _as_data(itemised, results) | {"out": str(folder.path)}
    text = f"\n{_as_text(itemised, results)}\nSaved in {folder.path}"
    return results["policy"].evaluation, data, text


def _audit(env: Any, team: Sequence[Policy], key: Array, games: int) -> Accounts:
    """Play the games that `evaluate` would. Teams that get the same key have the same luck."""
    batches, totals, episode = [], dict[str, Any](), dict[str, Any]()
    for batch, items in play_batches(env, team, key, games, _measure):
        for name, steps in items.items():
            totals[name] = totals.get(name, 0) + steps.sum(axis=(0, 1), dtype=float) / games
            episode.setdefault(name, steps[0, : batch["length"][0]].copy())
        batches.append(batch)
    results = joined(batches)
    return Accounts(summarize(results), results["score"], env.item_summary(totals), episode)


def _measure(env: Any, game: Rollout) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return a game's metrics, and its f32[steps, agents] items after each step."""

    def after_each_step(before: Array, final: Array) -> Array:
        return jnp.where(game.live[:, None], jnp.concatenate([before[1:], final[None]]), 0)

    items = jax.tree.map(after_each_step, jax.vmap(env.items)(game.states), env.items(game.final))
    return measure_score(env, game), items


def _as_data(env: Itemised, results: Results) -> dict[str, Any]:
    def details(accounts: Accounts) -> dict[str, Any]:
        by_seat = {
            name: dict(zip(accounts.by_seat, map(float, row), strict=True))
            for name, *row in _seat_rows(env, accounts)
        }
        return {"interval": Estimate.of(accounts.scores).interval, "by_seat": by_seat}

    data = details(results["policy"])
    if baseline := results.get("baseline"):
        data["baseline"] = dataclasses.asdict(baseline.evaluation) | details(baseline)
        data["difference"] = dataclasses.asdict(_difference(results))
    return data


def _as_text(env: Itemised, results: Results) -> str:
    """Return each team's score and seats, and then which team is ahead."""
    lines = []
    for label, accounts in results.items():
        lines += ["", f"{label}: {Estimate.of(accounts.scores).text(1)}"]
        lines.append(as_columns([["name", *accounts.by_seat], *_seat_rows(env, accounts)]))
    if "baseline" in results:
        low, high = (difference := _difference(results)).interval or (0, 0)
        verdict = "ahead" if low > 0 else "behind" if high < 0 else "not clearly ahead or behind"
        lines += ["", f"policy minus baseline, on the same games: {difference.text(1)}"]
        lines.append(f"The policy is {verdict}.")
    return "\n".join(lines)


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


def _difference(results: Results) -> Estimate:
    return Estimate.of(results["policy"].scores - results["baseline"].scores)
