"""Wrap a game of JaxMARL as an `Env`: agents become an array axis, and unlike ones are padded."""

import contextlib
import dataclasses
import functools
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop import registry
from jaxmarl_coop.capabilities import Digested, GlobalState, Shaped
from jaxmarl_coop.env import Box, Discrete, Env, Outcome, select
from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.precision import in_32_bits
from jaxmarl_coop.settings import check_settings, setting, spell, values_of
from jaxmarl_coop.settings.conditions import Condition

from .._shared.tiny_game import legalise
from . import options

DIGEST = "digest"
_UNKNOWN_LENGTH = 1000


class State(NamedTuple):
    """This holds JaxMARL's state of one game, and what its last step returned."""

    inner: Any  # JaxMARL's
    obs: Array  # f32[agents, features], flat; some of its games cannot observe a state alone
    alive: Array  # bool[agents]
    time: Array  # int32[]
    score: Array  # f32[]
    terminated: Array  # bool[]
    truncated: Array  # bool[]
    extras: dict[str, Array]  # what a subclass keeps, such as the world state


class Result(NamedTuple):
    """This is what JaxMARL's `step_env` returns. Its dictionaries go by the agents' names."""

    obs: dict[str, Any]
    inner: Any
    rewards: dict[str, Array]
    dones: dict[str, Array]
    info: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class JaxMarlGame(Env[State]):
    """This is the base of the classes that `game_class` makes, whose fields are a game's options.

    Observation: each agent's. Pictures keep their shape, and others are flattened and padded.
    Action: each agent's, padded; a discrete one is masked by the game's available actions.
    Reward: the game's. The score is the sum of its `__all__` reward, or else of the agents' mean.
    Ending: terminated if the rules end it, even on its last step, and else truncated.
    """

    registered_name: ClassVar[str]
    construct: ClassVar[Callable[..., Any]]  # It returns JaxMARL's object for keyword arguments.
    defaults: ClassVar[Mapping[str, Any]] = {}  # JaxMARL's, for the options that pass on to it
    unsettable: ClassVar[Mapping[str, str]] = {}  # those of them that take no value, and why

    cut_after: int | None = setting(
        None,
        "Steps after which a game is cut; none: its own limit, or 1,000",
        low=1,
        high=options.LONGEST_GAME,
        applies=Condition(
            "a game that would last that long; its own options, such as horizon, lengthen it",
            lambda env: env.cut_after is None or env.cut_after <= (env._own_limit() or math.inf),
        ),
    )

    def __post_init__(self) -> None:
        check_settings(self)
        for name in self.defaults:
            object.__setattr__(self, name, value := options.held(name, getattr(self, name)))
            if value is not None and name in self.unsettable:
                raise UserError(f"{name} cannot be set as an option: {self.unsettable[name]}.")
        self._check_options()
        _ = self.game, self.observation_spec, self.action_spec
        if "num_agents" in self.defaults:  # The option then stands in for the property.
            object.__setattr__(self, "num_agents", len(self.game.agents))

    def __reduce__(self) -> tuple[Callable[[], Env[Any]], tuple[()]]:
        # The class is made on request, so no module has it under its name.
        return functools.partial(registry.make, self.registered_name, **values_of(self)), ()

    @functools.cached_property
    def game(self) -> Any:
        """Return JaxMARL's own environment object."""
        given = {k: v for k, v in values_of(self).items() if k != "cut_after" and v is not None}
        return _build(type(self), tuple(given.items()))

    @property
    def num_agents(self) -> int:
        return len(self.game.agents)

    @property
    def observation_spec(self) -> Box:
        own = [jax.tree.leaves(first_observations(self.game)[name]) for name in self.game.agents]
        shapes = {tuple(x.shape for x in arrays) for arrays in own}
        if len(shapes) == 1 and len(own[0]) == 1 and own[0][0].ndim > 1:
            return Box(own[0][0].shape)
        return Box((max(sum(x.size for x in arrays) for arrays in own),))

    @property
    def action_spec(self) -> Discrete | Box:
        spaces = self._spaces
        if all(hasattr(space, "n") for space in spaces):
            return Discrete(max(int(space.n) for space in spaces))
        if not all(hasattr(space, "low") for space in spaces):
            raise UserError(f"the actions of {self.registered_name} are neither Discrete nor Box.")
        low, high = (np.hstack([getattr(x, end) for x in spaces]) for end in ("low", "high"))
        size = max(math.prod(space.shape) for space in spaces)
        return Box((size,), float(low.min()), float(high.max()))

    @property
    def max_steps(self) -> int:
        return self.cut_after or self._own_limit() or _UNKNOWN_LENGTH

    def reset(self, key: Array) -> State:
        with printing_aside():
            obs, inner = self.game.reset(_bits(key))
        inner = jax.tree.map(lambda x: jnp.asarray(x, jnp.result_type(x)), inner)  # No weak types.
        alive, no, extras = jnp.ones(self.num_agents, bool), jnp.bool_(False), self._first(obs)
        return State(inner, self._stack(obs), alive, jnp.int32(0), jnp.float32(0), no, no, extras)

    def step(self, key: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        (moves, illegal), bits = self._allowed(state, jnp.asarray(actions)), _bits(key)

        def play(inner: Any) -> Result:
            with printing_aside():
                return Result(*self.game.step_env(bits, inner, moves))

        result, time = play(state.inner), state.time + 1
        reward = self._each_agent(result.rewards).astype(jnp.float32)
        team = jnp.asarray(result.rewards.get("__all__", reward.mean()), jnp.float32).reshape(())
        done = jnp.asarray(result.dones["__all__"], bool).reshape(())
        terminated = done & jnp.reshape(self._ended_by_rules(state, result, play), ())
        after = State(
            inner=jax.tree.map(lambda x, old: jnp.asarray(x, old.dtype), result.inner, state.inner),
            obs=self._stack(result.obs),
            alive=~self._each_agent(result.dones).astype(bool),
            time=time,
            score=state.score + team,
            terminated=terminated,
            truncated=~terminated & (done | (time >= self.max_steps)),
            extras=self._kept(state, result),
        )
        after, reward, team = select(
            is_over(state), (state, 0 * reward, 0 * team), (after, reward, team)
        )
        return after, Outcome(reward, after.terminated, after.truncated, team, illegal)

    def observe(self, state: State, view: str | None = None) -> Array:
        return self.unpack(state.obs, view)

    def observe_packed(self, state: State, seat: ArrayLike, view: str | None = None) -> Array:
        return state.obs[seat]

    def unpack(self, packed: Array, view: str | None = None) -> Array:
        return packed.reshape(*packed.shape[:-1], *self.view_spec(view).shape)

    def metrics(self, state: State) -> dict[str, Array]:
        return {"score": state.score}

    def acting(self, state: State) -> Array:
        return state.alive & ~is_over(state)

    def legal_actions(self, state: State) -> Array:
        if not isinstance(spec := self.action_spec, Discrete):
            return super().legal_actions(state)
        own = np.arange(spec.n) < np.array([[space.n] for space in self._spaces])
        if (masks := self._available(state.inner)) is None:
            return jnp.asarray(own)
        legal = _padded([masks[name] for name in self.game.agents], spec.n) > 0
        return jnp.where(legal.any(axis=1, keepdims=True), legal, own)

    def render(self, state: State) -> str:
        return f"{jax.device_get(state.inner)}\n{self._summary(state)}"

    # A family of games overrides what differs among these.

    @classmethod
    def more_defaults(cls) -> dict[str, Any]:
        """Return the arguments that the constructor takes as `**kwargs`, with their defaults."""
        return {}

    @classmethod
    def fixed_arguments(cls, construct: Callable[..., Any], names: Iterable[str]) -> list[str]:
        """Return those of the options `names` that this game of the family takes no value for."""
        return []

    @classmethod
    def own_fields(cls) -> list[tuple[str, Any, Any]]:
        """Return the options that name an object, such as a map, for `make_dataclass`."""
        return []

    @classmethod
    def arguments(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the constructor's arguments for the options that are `given`."""
        theirs = {ours: name for name, ours in options.RENAMED.items()}
        return {
            theirs.get(name, name): options.argument(name, value, cls.defaults.get(name))
            for name, value in given.items()
        }

    def _check_options(self) -> None:
        """Refuse the options that JaxMARL would misread without a word."""

    def _own_limit(self) -> int:
        """Return the number of steps within which JaxMARL ends the game, or 0 if it need not."""
        limit = getattr(self.game, "max_steps", None)
        # Several games test their limit before they count the step.
        return 0 if limit is None else int(limit) + 1

    def _ended_by_rules(
        self, before: State, result: Result, play: Callable[[Any], Result]
    ) -> ArrayLike:
        """Return whether a step that JaxMARL calls the last would be so without a time limit.

        JaxMARL has one flag for both causes. So at the limit, the step is played again with the
        clock set back, and the compiler drops whatever of that the flag does not need.
        """
        if (limit := getattr(self.game, "max_steps", None)) is None:
            return True
        early, (leaves, tree) = before.time + 1 < limit, jax.tree.flatten_with_path(before.inner)
        clocks = [jax.tree_util.keystr(path[-1:], simple=True) == "step" for path, _ in leaves]
        if not any(clocks):
            return early
        rewound = [x - limit if clock else x for clock, (_, x) in zip(clocks, leaves, strict=True)]
        return early | jnp.asarray(play(jax.tree.unflatten(tree, rewound)).dones["__all__"], bool)

    def _available(self, inner: Any) -> dict[str, Array] | None:
        """Return each agent's mask of actions, or None if all of them are always allowed."""
        try:
            return self.game.get_avail_actions(inner)
        except NotImplementedError:
            return None

    def _first(self, obs: dict[str, Any]) -> dict[str, Array]:
        """Return the `extras` of a new game."""
        return {}

    def _kept(self, before: State, result: Result) -> dict[str, Array]:
        """Return the `extras` after a step."""
        return {}

    @functools.cached_property
    def _spaces(self) -> list[Any]:
        return [self.game.action_space(name) for name in self.game.agents]

    def _allowed(self, state: State, actions: Array) -> tuple[dict[str, Array], Array]:
        """Return legal or clipped actions by agent, and bool[agents], who chose an illegal one."""
        acting, illegal = self.acting(state), jnp.zeros(self.num_agents, bool)
        actions = select(acting, actions, jnp.zeros_like(actions))
        if isinstance(self.action_spec, Discrete):
            played, allowed = legalise(actions, self.legal_actions(state))
            chosen, illegal = list(played), acting & ~allowed
        else:
            chosen = [
                jnp.clip(own[: math.prod(space.shape)].reshape(space.shape), space.low, space.high)
                for own, space in zip(actions, self._spaces, strict=True)
            ]
        return dict(zip(self.game.agents, chosen, strict=True)), illegal

    def _stack(self, obs: dict[str, Any]) -> Array:
        size = math.prod(self.observation_spec.shape)
        return _padded([obs[name] for name in self.game.agents], size)

    def _each_agent(self, values: dict[str, Array]) -> Array:
        return jnp.stack([jnp.reshape(values[name], ()) for name in self.game.agents])

    def _summary(self, state: State) -> str:
        return " | ".join(f"{name} {float(x):g}" for name, x in self.metrics(state).items())


class WithWorldState(JaxMarlGame, GlobalState):
    """The game's observations have the entry `world_state`, which becomes its global state."""

    @property
    def global_state_spec(self) -> Box:
        return Box((first_observations(self.game)["world_state"].size,))

    def global_state(self, state: State) -> Array:
        return state.extras["world_state"]

    def _first(self, obs: dict[str, Any]) -> dict[str, Array]:
        return super()._first(obs) | {"world_state": _flat(obs["world_state"])}

    def _kept(self, before: State, result: Result) -> dict[str, Array]:
        return super()._kept(before, result) | {"world_state": _flat(result.obs["world_state"])}


class WithShapedReward(JaxMarlGame, Shaped):
    """The game's `info` has the entry `shaped_reward`, with an amount for each agent."""

    def shaped_reward(self, before: State, after: State) -> Array:
        return jnp.where(is_over(before), 0.0, after.extras["shaped_reward"])

    def _first(self, obs: dict[str, Any]) -> dict[str, Array]:
        return super()._first(obs) | {"shaped_reward": jnp.zeros(self.num_agents)}

    def _kept(self, before: State, result: Result) -> dict[str, Array]:
        shaped = self._each_agent(result.info["shaped_reward"]).astype(jnp.float32)
        return super()._kept(before, result) | {"shaped_reward": shaped}


class WithDigest(JaxMarlGame, Digested):
    """Beside JaxMARL's observations, the game has the view "digest", which is made from them."""

    def digest_view(self) -> str:
        self.view_spec(DIGEST)  # This refuses a game whose observations have no digest.
        return DIGEST

    def picture_view(self, view: str | None = None) -> str | None:
        return None if view == DIGEST and len(self.observation_spec.shape) > 1 else view

    def view_spec(self, view: str | None = None) -> Box:
        if view not in (None, DIGEST):
            raise unknown(f"view of {type(self).__name__}", view, [DIGEST])
        return self._digest_spec if view else self.observation_spec

    def observe(self, state: State, view: str | None = None) -> Array:
        each_seat = jax.vmap(lambda seat: self.observe_packed(state, seat, view))
        return self.unpack(each_seat(jnp.arange(self.num_agents)), view)

    def observe_packed(self, state: State, seat: ArrayLike, view: str | None = None) -> Array:
        self.view_spec(view)
        return self._digest(state.obs[seat], seat) if view else state.obs[seat]

    def _digest(self, obs: Array, seat: ArrayLike) -> Array:
        """Return the f32[features] digest of one seat's flat observation, or refuse the game."""
        raise NotImplementedError

    @functools.cached_property
    def _digest_spec(self) -> Box:
        if not (kind := type(self.game)).__module__.startswith("jaxmarl."):
            raise UserError(
                f"{kind.__name__} has no digest, as a subclass may give its observations another "
                "meaning. Set net=mlp and digest=false."
            )
        obs = jax.ShapeDtypeStruct((math.prod(self.observation_spec.shape),), jnp.float32)
        return Box(jax.eval_shape(lambda x: self._digest(x, 0), obs).shape)


def is_over(state: State) -> Array:
    """Return bool[], true once the game is terminated or truncated."""
    return state.terminated | state.truncated


@functools.cache
@in_32_bits
def first_observations(game: Any) -> dict[str, Any]:
    """Return the shapes of the observations that JaxMARL's `game` begins with."""
    with printing_aside():
        return jax.eval_shape(lambda: game.reset(jax.random.PRNGKey(0)))[0]


def first_moves(game: Any) -> dict[str, Array]:
    """Return an action of zeros for each agent of JaxMARL's `game`, to trace a step with."""
    spaces = {agent: game.action_space(agent) for agent in game.agents}
    return {agent: jnp.zeros(space.shape, space.dtype) for agent, space in spaces.items()}


def printing_aside() -> contextlib.AbstractContextManager[Any]:
    """Send what JaxMARL prints to stderr, so that the output of `--json` stays valid."""
    return contextlib.redirect_stdout(sys.stderr)


@contextlib.contextmanager
def refusing(what: str) -> Iterator[None]:
    """Turn an error of JaxMARL's into a refusal that begins with `what`."""
    try:
        with printing_aside():
            yield
    except UserError:
        raise
    except Exception as error:  # It checks few arguments, so a bad one can raise anything.
        cause = str(error).partition("\n")[0].rstrip(".")
        raise UserError(f"{what}: {type(error).__name__}: {cause}.") from error


@functools.cache
@in_32_bits
def _build(kind: type[JaxMarlGame], given: tuple[tuple[str, Any], ...]) -> Any:
    """Return JaxMARL's object. It is shared, since JaxMARL compiles anew for each object."""
    spelt = " ".join(f"{name}={spell(value)}" for name, value in given) or "its defaults"
    with refusing(f"JaxMARL cannot make {kind.registered_name} with {spelt}"):
        with jax.ensure_compile_time_eval():
            game = kind.construct(**kind.arguments(dict(given)))
        first_observations(game)
        if any(name in kind.defaults for name, _ in given):  # Some are first read by a step.
            key = jax.eval_shape(jax.random.PRNGKey, 0)
            jax.eval_shape(lambda k: game.step_env(k, game.reset(k)[1], first_moves(game)), key)
    return game


def _bits(key: Array) -> Array:
    """Return the plain key that JaxMARL's scripts use. It gives the same draws as `key`.

    Some of its games use a key twice, which is part of their rules, and JAX checks only typed keys.
    """
    return jax.random.key_data(key)


def _flat(tree: Any) -> Array:
    return jnp.concatenate([jnp.ravel(x).astype(jnp.float32) for x in jax.tree.leaves(tree)])


def _padded(trees: list[Any], size: int) -> Array:
    """Flatten each pytree and pad it with zeros, to give f32[len(trees), size]."""
    return jnp.stack([jnp.pad(row, (0, size - row.size)) for row in map(_flat, trees)])
