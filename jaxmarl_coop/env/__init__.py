"""Define what a game is: `Env`, the specs of its arrays, and the outcome of a step.

A game's methods are pure functions of a single game, for the caller to `jit`, `vmap` and `scan`.
Docstrings give an array's dtype and shape as in f32[agents, features], and f32[] is a scalar. Axes
always come in the order time, batch, agent, feature. A *seat* is an agent's index.
"""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from ..errors import UserError, unknown
from ..precision import In32Bits

State = TypeVar("State")
Tree = TypeVar("Tree")
Draws = Mapping[str, Any]

_OPEN = 1e38  # Other libraries write the largest float32 for a side that has no bound.


class Outcome(NamedTuple):
    """An outcome holds the rewards of one step, and says whether the step ended the game."""

    reward: Array  # f32[agents], what each agent learns from
    terminated: Array  # bool[], the rules ended the game: no reward follows
    truncated: Array  # bool[], a time limit cut it short: bootstrap from its value
    team_reward: Array  # f32[], sums to the score over a game
    illegal: Array  # bool[agents], an acting agent chose an action outside its mask

    @property
    def done(self) -> Array:
        """Return bool[], true if the game is over, whether terminated or truncated."""
        return self.terminated | self.truncated


@dataclasses.dataclass(frozen=True, eq=False)
class Box:
    """A box describes one agent's float32 observation or action by its shape and bounds.

    A bound is one number for all entries, or a list or array that broadcasts to `shape`. The box
    keeps the second kind as a read-only NumPy array of that shape.
    """

    shape: tuple[int, ...]
    low: Any = -float("inf")
    high: Any = float("inf")

    def __post_init__(self) -> None:
        for name in ("low", "high"):
            if not isinstance(bound := getattr(self, name), int | float):
                object.__setattr__(self, name, _checked_bound(name, bound, self.shape))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Box) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the low and the high bounds, each float[*shape]. An open side is infinite."""
        low, high = (np.full(self.shape, bound, float) for bound in (self.low, self.high))
        return np.where(low <= -_OPEN, -np.inf, low), np.where(high >= _OPEN, np.inf, high)

    @property
    def finite_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return `bounds` for random play: an open side lies 1 beyond zero and the other side."""
        low, high = self.bounds
        return (
            np.where(np.isfinite(low), low, np.minimum(high, 0) - 1),
            np.where(np.isfinite(high), high, np.maximum(low, 0) + 1),
        )

    @property
    def units(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre and the half-width of each entry's range, or 0 and 1 if it is open."""
        low, high = self.bounds
        closed = np.isfinite(low) & np.isfinite(high)
        low, high = np.where(closed, low, -1), np.where(closed, high, 1)
        return (high + low) / 2, (high - low) / 2

    @property
    def _content(self) -> tuple[Any, ...]:
        return self.shape, *(tuple(np.ravel(bound).tolist()) for bound in (self.low, self.high))


def _checked_bound(name: str, bound: Any, shape: tuple[int, ...]) -> float | np.ndarray:
    if not np.ndim(bound):
        return float(bound)
    try:
        return np.broadcast_to(np.array(bound, np.float32), shape)
    except ValueError as error:
        raise UserError(
            f"a Box of shape {shape} cannot have a {name} of shape {np.shape(bound)}."
        ) from error


@dataclasses.dataclass(frozen=True)
class Discrete:
    """A discrete action is one of the integers from 0 to `n - 1`."""

    n: int


class Env(In32Bits, abc.ABC, Generic[State]):
    """An `Env` holds the rules of a game, and is a frozen dataclass of the game's options.

    All that changes during play lives in a *state*, a pytree of arrays that the caller carries:

        state = env.reset(reset_key)
        obs = env.observe(state)                             # f32[agents, ...]
        state, outcome = env.step(step_key, state, actions)  # actions: int[agents]

    A finished game steps to itself with zero reward and the same flags, and no agent acts in it.
    A truncated game keeps the observations and legal actions that it would have gone on with, so
    that learners can bootstrap from them.

    A *view* is a named way to observe a state, and `None` stands for the game's default view.

    `scripted_players` maps names to `Policy` classes that are built from the game, so that commands
    can seat them by name. `share_metrics` names the metrics that lie between 0 and 1, such as a
    win, so that a report ends their intervals there.
    """

    scripted_players: ClassVar[Mapping[str, Any]] = {}
    share_metrics: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Bounds that a property builds with `jax.numpy` must be numbers even while JAX traces.
        for name, member in list(vars(cls).items()):
            if name.endswith("_spec") and isinstance(member, property) and member.fget:
                setattr(cls, name, member.getter(jax.ensure_compile_time_eval()(member.fget)))

    @property
    @abc.abstractmethod
    def num_agents(self) -> int:
        """Return the number of agents."""

    @property
    @abc.abstractmethod
    def observation_spec(self) -> Box:
        """Return the shape and bounds of one agent's observation in the default view."""

    @property
    @abc.abstractmethod
    def action_spec(self) -> Discrete | Box:
        """Return what one agent's action is: a `Discrete` choice, or a continuous `Box`."""

    @property
    @abc.abstractmethod
    def max_steps(self) -> int:
        """Return the number of steps within which every game ends."""

    @property
    def turn_based(self) -> bool:
        """Return whether exactly one agent acts on each step."""
        return False

    @property
    def version(self) -> int:
        """Return the version of the rules, which rises whenever a change could move a score."""
        return 1

    @abc.abstractmethod
    def reset(self, key: Array) -> State:
        """Return the state at the start of a new game."""

    @abc.abstractmethod
    def step(self, key: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        """Play one step, and return the next state and the `Outcome`. It never starts a new game.

        `actions` is int[agents], or float[agents, *action_spec.shape] in a continuous game.
        """

    @abc.abstractmethod
    def observe(self, state: State, view: str | None = None) -> Array:
        """Return every agent's observation in `view`, f32[agents, *view_spec(view).shape]."""

    @abc.abstractmethod
    def metrics(self, state: State) -> dict[str, Array]:
        """Return f32[] statistics of the game so far by name. "score" is always among them."""

    @abc.abstractmethod
    def acting(self, state: State) -> Array:
        """Return bool[agents], true for those on turn and alive. Others' actions are ignored."""

    def legal_actions(self, state: State) -> Array:
        """Return the bool[agents, actions] mask of a discrete game. No row is all false."""
        if not isinstance(self.action_spec, Discrete):
            raise TypeError(f"{type(self).__name__} has continuous actions, so no legal mask.")
        return jnp.ones((self.num_agents, self.action_spec.n), bool)

    def reset_with(self, draws: Draws) -> State:
        """Do `reset` with its random values given by name, so that a recorded game replays."""
        raise NotImplementedError(f"{type(self).__name__} does not replay recorded games.")

    def step_with(self, draws: Draws, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        """Do `step` with its random values given by name, so that a recorded game replays."""
        raise NotImplementedError(f"{type(self).__name__} does not replay recorded games.")

    def standard(self) -> Self:
        """Return the game under which scores are reported: this one, without any training aids."""
        return self

    def joint_reward(self, outcome: Outcome) -> Array:
        """Return the f32[] reward from which a team's value learns, training aids included."""
        return outcome.team_reward

    def render(self, state: State) -> str:
        """Return the state as text. This runs on the host, so it cannot be jitted."""
        return str(jax.device_get(state))

    @property
    def default_view(self) -> str | None:
        """Return the name of the view that `None` stands for, if the game names its views."""
        return None

    def observation_scale(self, view: str | None = None) -> float:
        """Return the factor that learners apply to observations to bring typical entries to 1."""
        return 1.0

    def picture_view(self, view: str | None = None) -> str | None:
        """Return the view that shows `view` as [height, width, channels], or else `view` itself."""
        return view

    def view_spec(self, view: str | None = None) -> Box:
        """Return the spec of one agent's observation in `view`. An unknown view is refused."""
        if view not in (None, self.default_view):
            known = [self.default_view] if self.default_view else []
            raise unknown(f"view of {type(self).__name__}", view, known)
        return self.observation_spec

    # Learners read one seat at a time through these. A game overrides them only for speed.

    @property
    def costly_reset(self) -> bool:
        """Return whether `reset` costs too much to run for every game on every step."""
        return False

    @property
    def cpu_options(self) -> dict[str, Any]:
        """Return the XLA options with which a CPU trains on this game faster."""
        return {}

    def mover(self, state: State) -> Array:
        """Return the int32[] seat on turn in a turn-based game, or next on turn if truncated."""
        return jnp.argmax(self.acting(state)).astype(jnp.int32)

    def seat_legal_actions(self, state: State, seat: ArrayLike) -> Array:
        """Return the bool[actions] row of `legal_actions` for one int[] seat."""
        return self.legal_actions(state)[seat]

    def observe_packed(self, state: State, seat: ArrayLike, view: str | None = None) -> Array:
        """Return one seat's observation in a compact form for storage, which `unpack` reverses."""
        return self.observe(state, view)[seat]

    def unpack(self, packed: Array, view: str | None = None) -> Array:
        """Return the f32[*batch, ...] observations behind any batch of `observe_packed` results."""
        return packed


def reset_if(env: Env[State], key: Array, state: State, done: ArrayLike) -> State:
    """Return a new game if bool[] `done`, and else `state`. It has no branch, so it suits vmap."""
    return select(done, env.reset(key), state)


@dataclasses.dataclass(frozen=True)
class AutoReset(Generic[State]):
    """This wrapper starts a new game whenever one ends. Read its states with `env`'s methods."""

    env: Env[State]

    def reset(self, key: Array) -> State:
        """Return the state at the start of the first game."""
        return self.env.reset(key)

    def step(self, key: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome, State]:
        """Return the state to go on from, the outcome, and the state that the step reached.

        The two states differ only when the game ended. The last one then gives the final
        observation and score.
        """
        step_key, reset_key = jax.random.split(key)
        reached, outcome = self.env.step(step_key, state, actions)
        return reset_if(self.env, reset_key, reached, outcome.done), outcome, reached


def check_draws(draws: Draws, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> None:
    """Refuse a missing draw, and a misspelt one, which would be ignored."""
    for name in draws:
        if name not in required + optional:
            raise unknown("draw", name, required + optional)
    for name in required:
        if name not in draws:
            raise UserError(f"the draw {name!r} is missing.")


def shaped(name: str, values: Any, dtype: DTypeLike, shape: tuple[int, ...]) -> Array:
    """Return `values` as an array, and refuse any other shape, which might broadcast unnoticed."""
    if (array := jnp.asarray(values, dtype)).shape != shape:
        raise UserError(f"{name} must have shape {shape}, not {array.shape}.")
    return array


def select(condition: ArrayLike, if_true: Tree, if_false: Tree) -> Tree:
    """Apply `jnp.where` to each pair of leaves, with `condition` on their leading axes."""

    def pick(a: Array, b: Array) -> Array:
        trailing = (1,) * (jnp.ndim(a) - jnp.ndim(condition))
        return jnp.where(jnp.reshape(condition, jnp.shape(condition) + trailing), a, b)

    return jax.tree.map(pick, if_true, if_false)
