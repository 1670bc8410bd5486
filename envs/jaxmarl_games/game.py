"""Wrap a game of JaxMARL as an `Env`: agents become an array axis, and unlike ones are padded."""

import dataclasses
import functools
import inspect
import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop._extras import import_jaxmarl
from jaxmarl_coop.env import Box, Discrete, Env, Outcome, select
from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.precision import in_32_bits
from jaxmarl_coop.settings import check_settings, setting, values_of

from .._shared.tiny_game import legalise

_UNKNOWN_LENGTH = 1000
_RENAMED = {"max_steps": "horizon"}  # The contract has a `max_steps` of its own.


class State(NamedTuple):
    """This holds JaxMARL's state of one game, and what its last step returned."""

    inner: Any  # JaxMARL's
    obs: Array  # f32[agents, features]; some of its games cannot observe a state alone
    alive: Array  # bool[agents]
    time: Array  # int32[]
    score: Array  # f32[]
    terminated: Array  # bool[]
    truncated: Array  # bool[]


@dataclasses.dataclass(frozen=True)
class JaxMarlGame(Env[State]):
    """This is the base of the classes that `game_class` makes, whose fields are a game's options.

    Observation: each agent's, flattened and padded with zeros.
    Action: each agent's, padded; a discrete one is masked by the game's available actions.
    Reward: the game's. The score is the sum of its `__all__` reward, or else of the agents' mean.
    Ending: truncated if it ends at its own time limit or at `cut_after`, and else terminated.
    """

    registered_name: ClassVar[str]

    cut_after: int | None = setting(
        None, "steps after which a game is cut; none: its own limit, or 1,000", low=1, high=10**6
    )

    def __post_init__(self) -> None:
        check_settings(self)
        _ = self.game, self.observation_spec, self.action_spec
        if "num_agents" in values_of(self):  # The option then stands in for the property.
            object.__setattr__(self, "num_agents", len(self.game.agents))

    @functools.cached_property
    def game(self) -> Any:
        """Return JaxMARL's own environment object."""
        theirs = {ours: name for name, ours in _RENAMED.items()}
        given = {k: v for k, v in values_of(self).items() if k != "cut_after" and v is not None}
        options = {theirs.get(name, name): value for name, value in given.items()}
        return _build(self.registered_name, **options)

    @property
    def num_agents(self) -> int:
        return len(self.game.agents)

    @functools.cached_property
    def _features(self) -> int:
        obs, _ = jax.eval_shape(lambda: self.game.reset(jax.random.key(0)))
        return max(sum(x.size for x in jax.tree.leaves(obs[name])) for name in self.game.agents)

    @property
    def observation_spec(self) -> Box:
        return Box((self._features,))

    @functools.cached_property
    def _spaces(self) -> list[Any]:
        return [self.game.action_space(name) for name in self.game.agents]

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
    def turn_based(self) -> bool:
        return hasattr(self.game, "get_legal_moves")

    @property
    def max_steps(self) -> int:
        game = self.game
        if self.turn_based:
            return self.cut_after or 2 * int(game.deck_size) + int(game.max_info_tokens)
        # Several games test their limit before they count the step.
        return self.cut_after or int(getattr(game, "max_steps", _UNKNOWN_LENGTH - 1)) + 1

    def reset(self, key: Array) -> State:
        obs, inner = self.game.reset(key)
        inner = jax.tree.map(lambda x: jnp.asarray(x, jnp.result_type(x)), inner)  # No weak types.
        alive, no = jnp.ones(self.num_agents, bool), jnp.bool_(False)
        return State(inner, self._stack(obs), alive, jnp.int32(0), jnp.float32(0), no, no)

    def step(self, key: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        moves, illegal = self._allowed(state, jnp.asarray(actions))
        obs, inner, rewards, dones, _ = self.game.step_env(key, state.inner, moves)
        inner = jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), inner, state.inner)
        over, time, done = state.terminated | state.truncated, state.time + 1, dones["__all__"]
        reward = self._each_agent(rewards).astype(jnp.float32)
        team = jnp.asarray(rewards.get("__all__", reward.mean()), jnp.float32).reshape(())
        terminated = jnp.reshape(done, ()) & (time < getattr(self.game, "max_steps", math.inf))
        truncated = ~terminated & (jnp.reshape(done, ()) | (time >= self.max_steps))
        alive, score = ~self._each_agent(dones).astype(bool), state.score + team
        after = State(inner, self._stack(obs), alive, time, score, terminated, truncated)
        after, reward, team = select(over, (state, 0 * reward, 0 * team), (after, reward, team))
        return after, Outcome(reward, after.terminated, after.truncated, team, illegal)

    def observe(self, state: State, view: str | None = None) -> Array:
        self.view_spec(view)
        return state.obs

    def metrics(self, state: State) -> dict[str, Array]:
        return {"score": state.score}

    def acting(self, state: State) -> Array:
        playing = state.alive & ~(state.terminated | state.truncated)
        # In its Hanabi the last action is the no-op of the seats off turn.
        return playing & ~self.legal_actions(state)[:, -1] if self.turn_based else playing

    def legal_actions(self, state: State) -> Array:
        if not isinstance(spec := self.action_spec, Discrete):
            return super().legal_actions(state)
        own = np.arange(spec.n) < np.array([[space.n] for space in self._spaces])
        available = self.game.get_legal_moves if self.turn_based else self.game.get_avail_actions
        try:
            masks = available(state.inner)
        except NotImplementedError:
            return jnp.asarray(own)
        legal = _padded([masks[name] for name in self.game.agents], spec.n) > 0
        return jnp.where(legal.any(axis=1, keepdims=True), legal, own)

    def _allowed(self, state: State, actions: Array) -> tuple[dict[str, Array], Array]:
        """Return legal or clipped actions by agent, and bool[agents], who chose an illegal one."""
        illegal = jnp.zeros(self.num_agents, bool)
        if isinstance(self.action_spec, Discrete):
            played, allowed = legalise(actions, self.legal_actions(state))
            chosen, illegal = list(played), self.acting(state) & ~allowed
        else:
            chosen = [
                jnp.clip(own[: math.prod(space.shape)].reshape(space.shape), space.low, space.high)
                for own, space in zip(actions, self._spaces, strict=True)
            ]
        return dict(zip(self.game.agents, chosen, strict=True)), illegal

    def _stack(self, obs: dict[str, Any]) -> Array:
        return _padded([obs[name] for name in self.game.agents], self._features)

    def _each_agent(self, values: dict[str, Array]) -> Array:
        return jnp.stack([jnp.reshape(values[name], ()) for name in self.game.agents])


@functools.cache
@in_32_bits
def game_class(name: str) -> type[JaxMarlGame]:
    """Return a class for JaxMARL's game `name`, with its plain arguments as options."""
    known = import_jaxmarl(f"the game jaxmarl:{name}").registered_envs
    if name not in known:
        raise unknown("game of JaxMARL", name, known)
    game = _build(full := f"jaxmarl:{name}")
    kinds: dict[str, Any] = {}
    for base in type(game).__mro__[:-2]:
        for option, parameter in inspect.signature(base).parameters.items():
            own = base is type(game) or option != "num_agents"  # Else the subclass fixes it.
            if own and isinstance(parameter.default, bool | int | float | str | None):
                kind = int | float | str if parameter.default is None else type(parameter.default)
                kinds.setdefault(_RENAMED.get(option, option), kind)
    fields = [
        (option, kind | None, setting(None, "as in JaxMARL; none: its default"))
        for option, kind in kinds.items()
        if option == "num_agents" or not hasattr(JaxMarlGame, option)
    ]
    return dataclasses.make_dataclass(
        name, fields, bases=(JaxMarlGame,), namespace={"registered_name": full}, frozen=True
    )


@functools.cache
@in_32_bits
def _build(name: str, **options: Any) -> Any:
    try:
        with jax.ensure_compile_time_eval():
            return import_jaxmarl(name).make(name.removeprefix("jaxmarl:"), **options)
    except (AssertionError, ImportError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"JaxMARL cannot make {name} with {options}: {error!r}.") from error


def _padded(trees: list[Any], size: int) -> Array:
    """Flatten each pytree and pad it with zeros, to give f32[len(trees), size]."""
    rows = [jnp.concatenate([jnp.ravel(x) for x in jax.tree.leaves(tree)]) for tree in trees]
    return jnp.stack([jnp.pad(row.astype(jnp.float32), (0, size - row.size)) for row in rows])
