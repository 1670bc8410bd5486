"""Measure how fast a game steps under random legal play, beside a peer library's version.

Every step chooses the actions, steps, computes a reset, and writes the observations to memory.
The rows named "all seats" write floats for every seat; "mover, packed" is a learner's path in a
turn-based game. Compiling and one warm-up call are left out of the rates. A peer that is not
written in JAX plays one game at a time, and resets only when it ends.
"""

import dataclasses
import math
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import registry
from jaxmarl_coop.cli import arguments, run_command
from jaxmarl_coop.env import AutoReset, Box, Env
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.exploration import into_box
from jaxmarl_coop.policy import random_legal
from jaxmarl_coop.runner.machine import hardware
from jaxmarl_coop.runner.run import env_options, game_name
from jaxmarl_coop.settings import from_values, setting, values_of

from .peers import PettingZooPursuit, peer_of

USAGE = "usage: python -m benchmarks.throughput [key=value ...] [--json]"
_LINE = "{:17} {:22} {:14} {:>7} {:>10} {:>13} {:>13} {:>7}"


@dataclasses.dataclass(frozen=True)
class Config:
    env: str = setting("hanabi", "The game; set its options with env.<option>=")
    view: tuple[str, ...] = setting((), "Views to time; none: the default view, and the peer's")
    batch: tuple[int, ...] = setting((64, 1024, 4096), "Games stepped at once", low=1, high=2**20)
    steps: int = setting(100, "Steps of each game in one compiled call", low=1, high=10**6)
    seconds: float = setting(2.0, "How long each row is timed", low=0, high=3600)
    peer: bool = setting(True, "Also time the peer, if it is installed")


class Workload(NamedTuple):
    """A Workload plays one game at random for ever, resetting it as it ends."""

    library: str
    view: str | None
    output: str
    reset: Callable[[Array], tuple[Any, Any]]  # key -> state, observations
    step: Callable[[Array, Array, Any], tuple[Any, Any, Array]]  # 2 keys, state -> also a reward


class Carry(NamedTuple):
    """A Carry holds a batch of games between two steps."""

    key: Array
    state: Any
    obs: Any
    checksum: Array  # f32[games]


def workload(env: Env[Any], view: str | None, mover_only: bool) -> Workload:
    """Return random play of one of our games, through its public functions."""

    def observe(state: Any) -> Array:
        if mover_only:
            return env.observe_packed(state, env.mover(state), view)
        return env.observe(state, view)

    def reset(key: Array) -> tuple[Any, Array]:
        state = env.reset(key)
        return state, observe(state)

    def step(act_key: Array, step_key: Array, state: Any) -> tuple[Any, Array, Array]:
        actions = _random_actions(env, act_key, state)
        state, outcome, _ = AutoReset(env).step(step_key, state, actions)
        return state, observe(state), outcome.team_reward

    output = "mover, packed" if mover_only else "all seats"
    return Workload("jaxmarl-coop", view or env.default_view, output, reset, step)


def advance(work: Workload, carry: Carry, steps: int) -> Carry:
    """Step every game `steps` times."""

    def step(carry: Carry, _: None) -> tuple[Carry, None]:
        games = len(carry.checksum)
        keys = jax.random.split(carry.key, 2 * games + 1)
        act_keys, step_keys = keys[1:].reshape(2, games)
        state, obs, reward = jax.vmap(work.step)(act_keys, step_keys, carry.state)
        # The observations are a result of the loop's body, so every step writes them in full.
        return Carry(keys[0], state, obs, carry.checksum + reward), None

    return jax.lax.scan(step, carry, length=steps)[0]


def start(work: Workload, batch: int) -> Carry:
    """Return `batch` new games."""
    keys = jax.random.split(jax.random.key(0), batch + 1)
    state, obs = jax.jit(jax.vmap(work.reset))(keys[1:])
    return Carry(keys[0], state, obs, jnp.zeros(batch))


def measure(work: Workload, batch: int, config: Config) -> dict[str, Any]:
    """Compile and time `work`, and return its row of results."""
    carry = jax.block_until_ready(start(work, batch))
    began = time.perf_counter()
    jitted = jax.jit(lambda carry: advance(work, carry, config.steps), donate_argnums=0)
    call = jitted.lower(carry).compile()
    compile_seconds = time.perf_counter() - began

    def play() -> None:
        nonlocal carry
        carry = jax.block_until_ready(call(carry))

    names = {"library": work.library, "view": work.view, "output": work.output, "batch": batch}
    rates = _rates(play, batch * config.steps, config.seconds)
    return {**names, "compile_seconds": compile_seconds, **rates}


def measure_on_host(peer: PettingZooPursuit, config: Config) -> dict[str, Any]:
    """Time a peer that is not written in JAX, and return its row of results."""
    names = {"library": peer.name, "view": peer.view, "output": "all seats", "batch": 1}
    rates = _rates(lambda: peer.play(config.steps), config.steps, config.seconds)
    return {**names, "compile_seconds": 0.0, **rates}


def rows(env: Env[Any], config: Config) -> Iterator[dict[str, Any]]:
    """Yield, for each batch size, the peer's row and then ours with their ratio to it."""
    peer = peer_of(env) if config.peer else None
    views: list[str | None] = list(config.view) or [env.default_view]
    if peer and not config.view and peer.view not in views:
        views.append(peer.view)
    works = [workload(env, view, mover_only=False) for view in views]
    if env.turn_based:
        works.append(workload(env, views[0], mover_only=True))
    # On an accelerator the CPU only waits, so its time says nothing.
    rate = "steps_per_cpu_second" if jax.default_backend() == "cpu" else "steps_per_second"
    for batch in config.batch:
        base = None
        if isinstance(peer, PettingZooPursuit):
            base = measure_on_host(peer, config)  # Again each time: a machine's speed drifts.
        elif peer:
            theirs = Workload(peer.name, peer.view, "all seats", peer.reset, peer.step)
            base = measure(theirs, batch, config)
        if base:
            yield {**base, "times_peer": 1.0}
        for work in works:
            row = measure(work, batch, config)
            yield {**row, "times_peer": row[rate] / base[rate] if base else None}


def command(given: arguments.Arguments) -> dict[str, Any] | None:
    """Time every row, and print each as soon as it is known."""
    arguments.refuse_extra(given.words)
    own = {key: value for key, value in given.values.items() if not key.startswith("env.")}
    config = from_values(Config, own)
    if not config.batch:
        raise UserError("batch needs at least one size, as in batch=[64,1024].")
    game = game_name(config.env)
    env = registry.make(game, **env_options(game, given.values))
    if given.help:
        print(f"{USAGE}\n\n{__doc__}{arguments.key_table('Keys', Config)}")
        print(arguments.key_table(f"Options of {config.env}", env, "env."))
        return None
    for view in config.view:
        if env.default_view is None:
            raise UserError(f"{config.env} has only one view, so view={view} means nothing.")
        env.view_spec(view)

    device = hardware()["device"]
    heading = ("library", "view", "output", "batch", "compile s", "steps/s", "/CPU-s", "x peer")
    print(f"{config.env} on {device}, JAX {jax.__version__}", file=given.stream)
    print(_LINE.format(*heading), file=given.stream)
    results = []
    for row in rows(env, config):
        results.append(row)
        print(_spell(row), file=given.stream, flush=True)
    facts = {"env": game, "options": values_of(env), "device": device}
    return {**facts, "jax": jax.__version__, "rows": results}


def _rates(play: Callable[[], None], steps_a_call: int, seconds: float) -> dict[str, Any]:
    play()
    steps, began, cpu_began = 0, time.perf_counter(), time.process_time()
    while not steps or time.perf_counter() - began < seconds:
        play()
        steps += steps_a_call
    wall, cpu = time.perf_counter() - began, time.process_time() - cpu_began
    rates = {"steps_per_second": steps / wall, "steps_per_cpu_second": steps / max(cpu, 1e-9)}
    return {"steps": steps, **rates}


def _spell(row: dict[str, Any]) -> str:
    return _LINE.format(
        row["library"],
        row["view"] or "default",
        row["output"],
        row["batch"],
        f"{row['compile_seconds']:.1f}",
        f"{row['steps_per_second']:,.0f}",
        f"{row['steps_per_cpu_second']:,.0f}" if jax.default_backend() == "cpu" else "-",
        f"{row['times_peer']:.1f}" if row["times_peer"] else "-",
    )


def _random_actions(env: Env[Any], key: Array, state: Any) -> Array:
    spec = env.action_spec
    if isinstance(spec, Box):
        # Uniform, two from each random word: full normal draws cost as much as a small game's step.
        count = env.num_agents * math.prod(spec.shape)
        halves = jax.random.bits(key, (-(-count // 2),), jnp.uint32).view(jnp.uint16)[:count]
        return into_box((halves / 2**15 - 1).reshape(env.num_agents, -1), spec)
    if not env.turn_based:
        return random_legal(key, env.legal_actions(state))
    mover = env.mover(state)  # The others' actions are unused, so they need no draw.
    return jnp.full(env.num_agents, random_legal(key, env.seat_legal_actions(state, mover)))


if __name__ == "__main__":
    sys.exit(run_command(command, sys.argv[1:]))
