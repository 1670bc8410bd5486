"""The part of `eval` that scores a policy with search."""

import dataclasses
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jax import Array

from .. import search
from ..env import Env
from ..errors import UserError
from ..evaluation import Evaluation
from ..policy import Policy
from ..runner import machine
from ..runner.display import Display, clock
from ..settings import declared, from_values, setting, values_of
from .arguments import Arguments

PREFIX = "search."
GAMES = 200  # unless the user says otherwise, since each takes seconds


@dataclasses.dataclass(frozen=True, kw_only=True)
class Keys(search.SearchConfig):
    """The keys that begin with `search.`."""

    seats: tuple[int, ...] | str = setting((0,), "The seats that search, as in [0,2], or all")
    audit: int = setting(
        0,
        "Rollouts from the true state that value each departure, to check the gain",
        low=0,
        high=4096,
    )
    devices: int | None = setting(
        None, "Cores or accelerators that play at once; none: up to two cores", low=1, high=1024
    )


def read_keys(values: Mapping[str, str]) -> Keys:
    """Return the keys among `values`, and start JAX with the devices that they ask for."""
    given = {k.removeprefix(PREFIX).lower(): x for k, x in values.items() if k.startswith(PREFIX)}
    keys = from_values(Keys, given, "key of search")
    if not keys.seats or (isinstance(keys.seats, str) and keys.seats.lower() != "all"):
        raise UserError(f"search.seats must be all, a seat or a list, not {given['seats']!r}.")
    return dataclasses.replace(keys, devices=machine.start_backend(keys.devices))


def evaluate(
    env: Env[Any],
    team: Sequence[Policy],
    key: Array,
    games: int,
    keys: Keys,
    belief: str,
    arguments: Arguments,
) -> tuple[Evaluation, dict[str, Any], str]:
    """Return the searched games' evaluation, more entries for `--json`, and more text."""
    if len(set(arguments.words)) > 1:
        raise UserError("search needs one policy in all seats, since it expects that of partners.")
    own = {field.name: getattr(keys, field.name) for field in declared(search.SearchConfig)}
    seats = range(env.num_agents) if isinstance(keys.seats, str) else sorted(set(keys.seats))
    progress = _Progress(Display(arguments.stream), games)
    try:
        result = search.evaluate_search(
            env,
            team[0],
            key,
            games,
            search.SearchConfig(**own),
            seats=seats,
            belief=_belief(belief),
            audit=keys.audit,
            devices=keys.devices or 1,
            report=progress.show,
        )
    finally:
        progress.display.close()
    more = {name: x for name, x in values_of(result).items() if name != "searched"}
    used = values_of(keys) | {"seats": list(seats), "belief": belief}
    return result.searched, more | {"search": used}, _in_words(result)


@dataclasses.dataclass
class _Progress:
    display: Display
    games: int
    first: float = 0.0  # when the first game ended

    def show(self, played: Sequence[Mapping[str, float]]) -> None:
        done, now = len(played), time.monotonic()
        score, plain = (np.mean([x[name] for x in played]) for name in ("score", "blueprint_score"))
        line = f"game {done:,}/{self.games:,}  score {score:.2f}  gain {score - plain:+.2f}"
        if done == 1:
            self.first = now
        else:
            line += f"  {clock((now - self.first) / (done - 1) * (self.games - done))} left"
        self.display.advance(done, self.games, line)


def _belief(name: str) -> Any:
    from .._io.policy_file import load_belief  # Not above: `--help` should not wait for flax.

    built_in = {"particles": search.particle_belief, "exact": search.exact_belief}
    return built_in.get(name.lower()) or search.learned_belief(load_belief(name))


def _in_words(result: search.SearchEvaluation) -> str:
    def signed(value: float, error: float | None) -> str:
        return f"{value:+.2f}" + ("" if error is None else f" +- {error:.2f}")

    text = f"\nsearch gains {signed(result.gain, result.gain_error)} on the same deals, where the "
    text += f"policy alone scores {result.blueprint_score:.2f}"
    if result.audited_gain is not None:
        text += f"; the audit finds {signed(result.audited_gain, result.audited_gain_error)}"
    return text + f"\n{result.departures:.1f} departures and {result.seconds_per_game:.1f} s a game"
