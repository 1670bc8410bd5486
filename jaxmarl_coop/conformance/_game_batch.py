"""Play a batch of games from the host, so that each method of the game compiles only once."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..capabilities import Digested, Grouped, HidesLastMove, ShowsSecondMove
from ..env import Discrete, Env, Outcome
from ..errors import UserError

# The programs run a few hundred times on small arrays: optimising them costs more than it saves.
_QUICK_COMPILE = {"xla_backend_optimization_level": 0}


class Status(NamedTuple):
    """A status holds who acts, the legal actions and the metrics for a batch of states."""

    acting: np.ndarray  # bool[games, agents]
    legal: np.ndarray  # bool[games, agents, actions]; no actions if they are continuous
    metrics: dict[str, np.ndarray]  # f32[games]


class Step(NamedTuple):
    """This records one step of every game in the batch, whether running or finished."""

    keys: Array  # key[games]
    state: Any
    status: Status  # of `state`
    live: np.ndarray  # bool[games], no earlier step ended the game
    actions: np.ndarray  # [games, agents, ...], all legal
    reached: Any
    outcome: Outcome
    previous: Outcome | None  # of the step before


@dataclasses.dataclass
class GameBatch:
    """A batch runs `games` games of `env` at once. Every array has a leading axis of that size."""

    env: Env[Any]
    games: int
    seed: int
    extra_views: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(self.seed)
        self._programs: dict[Any, Callable[..., Any]] = {}

    @functools.cached_property
    def views(self) -> list[str | None]:
        """Return the views to check: the default, the caller's, and those of the capabilities."""
        env, named = self.env, [*self.extra_views, self.env.picture_view(self.env.default_view)]
        if isinstance(env, ShowsSecondMove):
            named.append(env.view_with_second_move())
        if isinstance(env, HidesLastMove):
            named.append(env.view_without_last_move())
        # Some options may rule either of these out, if the game says so.
        if isinstance(env, Grouped):
            with contextlib.suppress(UserError):
                named.append(env.feature_groups().view)
        if isinstance(env, Digested):
            with contextlib.suppress(UserError):
                named.append(env.digest_view())
        return [None, *(view for view in dict.fromkeys(named) if view != env.default_view)]

    @functools.cached_property
    def abstract(self) -> tuple[Any, Any, Any]:
        """Return the shapes and dtypes of one key, one new state and one joint action."""
        key, spec = jax.eval_shape(jax.random.key, 0), self.env.action_spec
        shape, dtype = ((), jnp.int32) if isinstance(spec, Discrete) else (spec.shape, jnp.float32)
        actions = jax.ShapeDtypeStruct((self.env.num_agents, *shape), dtype)
        return key, jax.eval_shape(lambda key: self.env.reset(key), key), actions

    @functools.cached_property
    def stepped(self) -> Any:
        """Return the shapes and dtypes that `step` gives for the arguments in `abstract`."""
        return jax.eval_shape(self.env.step, *self.abstract)

    def run(self, function: Callable[..., Any], *args: Any, **static: Any) -> Any:
        """Call `function(env, *args, **static)` for each game, compiling it on first use."""
        name = (function, *static.items())
        if name not in self._programs:
            batched = jax.vmap(functools.partial(function, self.env, **static))
            self._programs[name] = jax.jit(batched, compiler_options=_QUICK_COMPILE)
        return self._programs[name](*args)

    def keys(self) -> Array:
        """Return a fresh random key for each game."""
        return _keys(int(self.rng.integers(2**31)), self.games)

    def reset(self, keys: Array) -> Any:
        """Return the first state of each game."""
        return self.run(type(self.env).reset, keys)

    def step(self, keys: Array, state: Any, actions: np.ndarray) -> tuple[Any, Outcome]:
        """Return the next states, and their outcomes on the host."""
        reached, outcome = self.run(type(self.env).step, keys, state, actions)
        return reached, jax.device_get(outcome)

    def status(self, state: Any) -> Status:
        """Return the `Status` of the states, on the host."""
        return Status(*jax.device_get(self.run(_status, state)))

    def observe(self, state: Any, view: str | None = None) -> np.ndarray:
        """Return the f32[games, agents, ...] observations, on the host."""
        view = None if view == self.env.default_view else view
        return np.asarray(self.run(_observe, state, view=view))

    def draw_seats(self) -> np.ndarray:
        """Draw one seat for each game, as int32[games]."""
        return self.rng.integers(self.env.num_agents, size=self.games, dtype=np.int32)

    def draw_actions(self, allowed: Any = True) -> np.ndarray:
        """Draw uniform actions within the spec and the bool[games, agents, actions] `allowed`."""
        spec, size = self.env.action_spec, (self.games, self.env.num_agents)
        if isinstance(spec, Discrete):
            return np.argmax(self.rng.random((*size, spec.n)) + allowed, axis=-1).astype(np.int32)
        return self.rng.uniform(*spec.finite_bounds, (*size, *spec.shape)).astype(np.float32)

    def play(self) -> list[Step]:
        """Play random legal actions until one step after the last game ends, or should have."""
        steps: list[Step] = []
        state, live, previous = self.reset(self.keys()), np.ones(self.games, bool), None
        while len(steps) <= self.env.max_steps:
            keys, status = self.keys(), self.status(state)
            actions = self.draw_actions(status.legal)
            reached, outcome = self.step(keys, state, actions)
            steps.append(Step(keys, state, status, live, actions, reached, outcome, previous))
            if not live.any():
                break
            state, live, previous = reached, live & ~np.asarray(outcome.done), outcome
        return steps


@functools.partial(jax.jit, static_argnums=1)
def _keys(seed: int, games: int) -> Array:
    return jax.random.split(jax.random.key(seed), games)


def _status(env: Env[Any], state: Any) -> tuple[Array, Array, dict[str, Array]]:
    discrete = isinstance(env.action_spec, Discrete)
    legal = env.legal_actions(state) if discrete else jnp.ones((env.num_agents, 0), bool)
    return env.acting(state), legal, env.metrics(state)


def _observe(env: Env[Any], state: Any, view: str | None) -> Array:
    return env.observe(state, view)
