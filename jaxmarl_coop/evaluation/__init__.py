"""Playing whole games with any policies, and scoring them over many games, a batch at a time."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..capabilities import Dealt
from ..env import Discrete, Env, Outcome
from ..env.calibration import Calibration
from ..errors import UserError
from ..policy import Policy, as_pytree, for_mover, from_pytree
from ..precision import in_32_bits
from ..statistics import standard_error

_BATCH = 250  # Games played at once on a CPU: they stay in its cache.
_ACCELERATOR_BATCH = 5000
_Seated = tuple[Policy, np.ndarray]  # A policy, and the seats that it plays.


class Rollout(NamedTuple):
    """A Rollout holds one game, padded to T = `env.max_steps` steps."""

    states: Any  # [T, ...], before each step
    actions: Array  # [T, agents, ...]
    outcomes: Outcome  # [T, ...]
    live: Array  # bool[T], false on the padding after the end
    final: Any  # the last state
    metrics: dict[str, Array]  # f32[], of the last state

    @property
    def score(self) -> Array:
        """The game's score, f32[]."""
        return self.metrics["score"]

    @property
    def length(self) -> Array:
        """The number of steps played, int32[]."""
        return jnp.sum(self.live, axis=-1)


@in_32_bits
def rollout(
    env: Env[Any], policies: Policy | Sequence[Policy], key: Array, common_deck: bool = False
) -> Rollout:
    """Play one game with one policy for all seats, or one for each seat.

    It is pure, so vmap it over keys to play many. With `common_deck`, a key stands for one order
    of a game's deck, whoever plays.
    """
    team = [policies] if isinstance(policies, Policy) else list(policies)
    check_seating(env, team)
    seats = np.arange(env.num_agents, dtype=np.int32).reshape(len(team), -1)
    seated = list(zip(team, seats, strict=True))

    def turn(carry: tuple[Any, Any, Array], key: Array) -> tuple[Any, Any]:
        state, memories, live = carry
        step_key, act_key = jax.random.split(key)
        if common_deck and isinstance(env, Dealt):
            step_key = jax.random.fold_in(deck_key, env.cards_drawn(state))
        memories, actions = _act(env, seated, act_key, state, memories)
        reached, outcome = env.step(step_key, state, actions)
        return (reached, memories, live & ~outcome.done), (state, actions, outcome, live)

    reset_key, play_key = jax.random.split(key)
    if common_deck:
        play_key, deck_key = jax.random.split(play_key)
    memories = [jax.vmap(policy.init_memory, axis_size=len(own))() for policy, own in seated]
    start = (env.reset(reset_key), memories, jnp.bool_(True))
    (final, _, _), steps = jax.lax.scan(turn, start, jax.random.split(play_key, env.max_steps))
    states, actions, outcomes, live = steps
    return Rollout(states, actions, outcomes, live, final, env.metrics(final))


def check_seating(env: Env[Any], policies: Sequence[Policy]) -> None:
    """Refuse policies that do not fit the game, or that are too few or many for its seats."""
    if len(policies) not in (1, env.num_agents):
        raise UserError(
            f"give one policy for all seats or one for each of the {env.num_agents}, "
            f"not {len(policies)}."
        )
    for policy in policies:
        if why := misfit(env, policy):
            raise UserError(f"a policy made for {policy.env} cannot play {env}: {why}.")


def misfit(env: Env[Any], model: Any) -> str | None:
    """Return why a policy or a belief model does not fit `env`, or None if it does."""
    own = getattr(model, "env", env)
    if not (isinstance(env, type(own)) or isinstance(own, type(env))):
        return "that is another game"
    if own.action_spec != env.action_spec:
        return f"its actions are {own.action_spec}, and the game's are {env.action_spec}"
    calibrated = getattr(model, "calibration", Calibration()).per_seat
    if own.num_agents != env.num_agents and (calibrated or getattr(model, "independent", False)):
        return f"it has values for {own.num_agents} seats, and the game has {env.num_agents}"
    if (ours := own.view_spec(model.view)) != (theirs := env.view_spec(model.view)):
        return f"it reads observations of {ours}, and the game gives {theirs}"
    return None


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """An Evaluation holds the mean score and the mean metrics over fresh games."""

    score: float
    error: float  # the standard error of `score`
    games: int
    metrics: dict[str, float]  # the game's other metrics, and "length"
    metric_errors: dict[str, float] = dataclasses.field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        """Check the values here too, since a learner may build an evaluation of its own."""
        for name, value in {"score": self.score, **self.metrics}.items():
            if not math.isfinite(value):
                raise NotFinite(name, f": it is {value}")


class NotFinite(UserError):
    """The error for a score or a metric that is NaN or infinite. `what` names it in words."""

    def __init__(self, name: str, detail: str = "") -> None:
        super().__init__(name, detail)
        self.what = "the score" if name == "score" else f"the metric {name!r}"

    def __str__(self) -> str:
        return f"{self.what} is not finite{self.args[1]}."


# A Measure returns the pytree to keep of one game. It is static, so reuse the same function.
Measure = Callable[[Env[Any], Rollout], Any]


def evaluate(
    env: Env[Any], policies: Policy | Sequence[Policy], key: Array, games: int = 1000
) -> Evaluation:
    """Score policies over `games` games of `env`. Game i depends on `key` and i alone."""
    return summarize(joined(play_batches(env, policies, key, games)))


def measure_score(env: Env[Any], game: Rollout) -> dict[str, Array]:
    """Return a finished game's metrics, and its "length"."""
    return {**game.metrics, "length": game.length}


def play_batches(
    env: Env[Any],
    policies: Policy | Sequence[Policy],
    key: Array,
    games: int,
    measure: Measure = measure_score,
    common_deck: bool = False,
    batch: int | None = None,
) -> Iterator[Any]:
    """Play `games` games, and yield what `measure` returns for them, a batch at a time."""
    if games < 1:
        raise UserError(f"games must be at least 1, not {games}.")
    team = [policies] if isinstance(policies, Policy) else list(policies)
    traceable, batch = tuple(map(as_pytree, team)), batch or games_at_once()
    for first in range(0, games, batch):
        numbers = np.arange(first, first + batch, dtype=np.int32)
        results = _play(env, measure, common_deck, traceable, key, numbers)
        yield jax.tree.map(lambda x, left=games - first: np.asarray(x)[:left], results)


def joined(batches: Iterable[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """Concatenate batches of results into one float[games] array for each name."""
    return jax.tree.map(lambda *x: np.concatenate(x, dtype=float), *batches)


def summarize(results: Mapping[str, np.ndarray]) -> Evaluation:
    """Return the means of float[games] results, which must be finite and include "score"."""
    scores, games = results["score"], len(results["score"])
    for name in sorted(results, key=lambda name: name != "score"):
        if len(wrong := np.flatnonzero(~np.isfinite(results[name]))):
            raise NotFinite(
                name,
                f" in {len(wrong)} of {games} games; it is {results[name][wrong[0]]} in game "
                f"{wrong[0]}. The policy may have diverged, or the game's rules have a fault",
            )
    errors = {name: standard_error(x) if games > 1 else 0.0 for name, x in results.items()}
    means = {name: float(values.mean()) for name, values in results.items() if name != "score"}
    return Evaluation(float(scores.mean()), errors.pop("score"), games, means, metric_errors=errors)


def games_at_once() -> int:
    """Return the size of `evaluate`'s batches. It is fixed, so that they compile only once."""
    return _BATCH if jax.default_backend() == "cpu" else _ACCELERATOR_BATCH


def _act(
    env: Env[Any], seated: Sequence[_Seated], key: Array, state: Any, memories: Sequence[Any]
) -> tuple[list[Any], Array]:
    """Return the new memories and every seat's action. Each policy is vmapped over its seats."""
    discrete = isinstance(env.action_spec, Discrete)
    legal = env.legal_actions(state) if discrete else jnp.ones((env.num_agents, 0), bool)
    acting = env.acting(state)
    moves = []
    for (policy, seats), memory in zip(seated, memories, strict=True):
        if discrete and env.turn_based and policy.rests and len(seats) > 1:
            moves.append(_act_as_mover(env, policy, key, state, memory, legal))
            continue
        own = slice(seats[0], seats[-1] + 1)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, seats)
        obs = env.observe(state, policy.view)[own]
        moves.append(jax.vmap(policy.act)(keys, memory, obs, legal[own], acting[own], seats))
    return [memory for memory, _ in moves], jnp.concatenate([action for _, action in moves])


def _act_as_mover(
    env: Env[Any], policy: Policy, key: Array, state: Any, memories: Any, legal: Array
) -> tuple[Any, Array]:
    """Run a policy that plays every seat for the mover alone. The others name a legal action."""
    seat, acting = env.mover(state), env.acting(state)
    obs = env.unpack(env.observe_packed(state, seat, policy.view), policy.view)
    key, moves = jax.random.fold_in(key, seat), jnp.arange(env.num_agents) == seat
    memories, action = for_mover(
        lambda memory: policy.act(key, memory, obs, legal[seat], acting[seat], seat),
        moves,
        memories,
    )
    return memories, jnp.where(moves, action, jnp.argmax(legal, axis=-1))


@in_32_bits
@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _play(
    env: Env[Any], measure: Measure, common_deck: bool, team: Any, key: Array, numbers: Array
) -> Any:
    policies = list(map(from_pytree, team))

    def play(number: Array) -> Any:
        return measure(env, rollout(env, policies, jax.random.fold_in(key, number), common_deck))

    return jax.vmap(play)(numbers)
