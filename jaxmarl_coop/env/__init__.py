"""The contract of a game: pure functions of one game, for the caller to jit, vmap and scan.

Arrays are laid out time, batch, agent, feature, here and everywhere else.
"""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, Self, TypeVar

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
    """What one step produced."""

    reward: Array  # f32[agents]
    terminated: Array  # bool[], the rules ended the game: nothing follows
    truncated: Array  # bool[], a time limit cut it short: its value goes on
    team_reward: Array  # f32[], sums to the score over a game
    illegal: Array  # bool[agents], an acting agent chose an action outside its mask

    @property
    def done(self) -> Array:
        """bool[]: the game is over, either way."""
        return self.terminated | self.truncated


@dataclasses.dataclass(frozen=True, eq=False)
class Box:
    """One agent's float32 array, with the bounds of its entries.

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
        """Both bounds of every entry, as float[*shape]. An open side is infinite."""
        low, high = (np.full(self.shape, bound, float) for bound in (self.low, self.high))
        return np.where(low <= -_OPEN, -np.inf, low), np.where(high >= _OPEN, np.inf, high)

    @property
    def finite_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """`bounds` for random play: an open side lies 1 beyond both zero and the other side."""
        low, high = self.bounds
        return (
            np.where(np.isfinite(low), low, np.minimum(high, 0) - 1),
            np.where(np.isfinite(high), high, np.maximum(low, 0) + 1),
        )

    @property
    def units(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and half the width of each entry's range; 0 and 1 where a side is open."""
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
    """One agent's choice among `n` actions."""

    n: int


class Env(In32Bits, abc.ABC, Generic[State]):
    """A game. Subclasses are frozen dataclasses whose fields are the game's options.

    A finished game steps to itself with zero reward and the same flags, and no agent is acting
    in it. A truncated game keeps the observations and legal actions that it would have gone on
    with, since learners take its value from them.

    A view is a named way to observe the same state; `None` is the game's default.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Bounds that a property builds with `jax.numpy` must be numbers even while JAX traces.
        for name, member in list(vars(cls).items()):
            if name.endswith("_spec") and isinstance(member, property) and member.fget:
                setattr(cls, name, member.getter(jax.ensure_compile_time_eval()(member.fget)))

    @property
    @abc.abstractmethod
    def num_agents(self) -> int:
        """The number of seats."""

    @property
    @abc.abstractmethod
    def observation_spec(self) -> Box:
        """One agent's observation in the default view."""

    @property
    @abc.abstractmethod
    def action_spec(self) -> Discrete | Box:
        """One agent's action."""

    @property
    @abc.abstractmethod
    def max_steps(self) -> int:
        """No game lasts longer."""

    @property
    def turn_based(self) -> bool:
        """Whether exactly one agent acts on each step."""
        return False

    @property
    def version(self) -> int:
        """Raised whenever a change could move a score."""
        return 1

    @abc.abstractmethod
    def reset(self, key: Array) -> State:
        """A new game."""

    @abc.abstractmethod
    def step(self, key: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        """Apply int[agents] or float[agents, k] actions. It does not reset a finished game."""

    @abc.abstractmethod
    def observe(self, state: State, view: str | None = None) -> Array:
        """f32[agents, ...]."""

    @abc.abstractmethod
    def metrics(self, state: State) -> dict[str, Array]:
        """The game so far, as f32[] values. "score" is always among them."""

    @abc.abstractmethod
    def acting(self, state: State) -> Array:
        """bool[agents]: on turn and alive. The actions of the others are ignored."""

    def legal_actions(self, state: State) -> Array:
        """bool[agents, actions], never all false; discrete games only."""
        if not isinstance(self.action_spec, Discrete):
            raise TypeError(f"{type(self).__name__} has continuous actions, so no legal mask.")
        return jnp.ones((self.num_agents, self.action_spec.n), bool)

    def reset_with(self, draws: Draws) -> State:
        """`reset` with all chance given, so that a recorded game replays."""
        raise NotImplementedError(f"{type(self).__name__} does not replay recorded games.")

    def step_with(self, draws: Draws, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        """`step` with all chance given."""
        raise NotImplementedError(f"{type(self).__name__} does not replay recorded games.")

    def standard(self) -> Self:
        """This game without its training aids: the rules under which scores are reported."""
        return self

    def joint_reward(self, outcome: Outcome) -> Array:
        """f32[]: what a value of the whole team learns from. It may hold training aids."""
        return outcome.team_reward

    def render(self, state: State) -> str:
        """The state as text. Runs on the host."""
        return str(jax.device_get(state))

    @property
    def default_view(self) -> str | None:
        """The name of the view that `None` stands for, in a game that has several."""
        return None

    def observation_scale(self, view: str | None = None) -> float:
        """What an observation is best multiplied by before a network: a typical entry becomes 1."""
        return 1.0

    def view_spec(self, view: str | None = None) -> Box:
        """One agent's observation in `view`. An unknown view is a `UserError`."""
        if view not in (None, self.default_view):
            known = [self.default_view] if self.default_view else []
            raise unknown(f"view of {type(self).__name__}", view, known)
        return self.observation_spec

    # One-seat forms for learners. The defaults are always right; a game overrides them for speed.

    def mover(self, state: State) -> Array:
        """int32[]: the seat on turn, in a turn-based game; after a truncation, the next one."""
        return jnp.argmax(self.acting(state)).astype(jnp.int32)

    def seat_legal_actions(self, state: State, seat: ArrayLike) -> Array:
        """bool[actions]: one row of `legal_actions`."""
        return self.legal_actions(state)[seat]

    def observe_packed(self, state: State, seat: ArrayLike, view: str | None = None) -> Array:
        """One row of `observe`, in whatever form is smallest to store."""
        return self.observe(state, view)[seat]

    def unpack(self, packed: Array, view: str | None = None) -> Array:
        """f32[*batch, ...]: the observations behind any batch of `observe_packed` results."""
        return packed


def check_draws(draws: Draws, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> None:
    """Refuse a missing draw, and a misspelt one, which would be ignored."""
    for name in draws:
        if name not in required + optional:
            raise unknown("draw", name, required + optional)
    for name in required:
        if name not in draws:
            raise UserError(f"the draw {name!r} is missing.")


def shaped(name: str, values: Any, dtype: DTypeLike, shape: tuple[int, ...]) -> Array:
    """A caller's actions or draws as an array. Another shape would broadcast, so it is refused."""
    if (array := jnp.asarray(values, dtype)).shape != shape:
        raise UserError(f"{name} must have shape {shape}, not {array.shape}.")
    return array


def select(condition: ArrayLike, if_true: Tree, if_false: Tree) -> Tree:
    """`jnp.where` over two pytrees, with `condition` on their leading axes."""

    def pick(a: Array, b: Array) -> Array:
        trailing = (1,) * (jnp.ndim(a) - jnp.ndim(condition))
        return jnp.where(jnp.reshape(condition, jnp.shape(condition) + trailing), a, b)

    return jax.tree.map(pick, if_true, if_false)
