"""Present the rules of Pursuit as an `Env`."""

import collections
import dataclasses
import functools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.capabilities import FeatureGroups, GlobalState, Grouped, Sketch, Sketched
from jaxmarl_coop.env import Box, Discrete, Draws, Env, Outcome, check_draws, select, shaped
from jaxmarl_coop.errors import UserError, unknown

from . import chance, rules, views
from .board import GONE, STAY, cell_at, coordinates
from .options import MAX_TEAM, Options
from .rules import State


# The option `max_steps` is also the contract's property, and is an integer once the game is built.
@dataclasses.dataclass(frozen=True)
class Pursuit(Options, Env[State], GlobalState, Grouped, Sketched):  # type: ignore[misc]
    """Pursuers on a grid with a building catch randomly moving evaders by surrounding them.

    Observation: the view `window` counts walls, pursuers and evaders in the R x R cells around a
        pursuer: f32[3 * R * R + 1] in `sisl`, in tenths and ending with seat / N; f32[R, R, 3] in
        `pettingzoo`. `turned` has that window once for each move, turned to face that way.
        `picture` has its raw counts as f32[R, R, 3] in both variants, for convolutions.
        The view `position` is its own x and y, for scripted players.
    Action: x - 1, x + 1, y + 1, y - 1, stay. All are legal, and a blocked move stays. Any other
        number is flagged, and stays.
    Reward: for each pursuer, `tag_reward` for every evader beside it, `catch_reward` if it takes
        part in a capture, and `urgency_reward`. The score is their sum over the pursuers.
    Ending: terminated when no evader is left, truncated after `max_steps` steps.
    Metrics: `score`, and `captures`, the number of evaders caught.
    Stale cells: in `sisl`, a window's cells that lie off the map keep the counts they last showed.
    Draws: `pursuers` int[N, 2], `evaders` int[E, 2] and optionally the stale cells' `memory`
        int[N, 2, R, R] at reset; `evader_actions` int[E] at a step.

    Example:
        >>> env = Pursuit(variant="pettingzoo")
        >>> env.observe(env.reset(jax.random.key(0))).shape
        (8, 7, 7, 3)
    """

    action_spec = Discrete(STAY + 1)
    default_view = views.WINDOW
    scripted_players: ClassVar = {"corner-posts": "envs.pursuit.corner_posts:CornerPosts"}

    @property
    def num_agents(self) -> int:
        return self.n_pursuers

    @property
    def observation_spec(self) -> Box:
        return self.view_spec()

    def reset(self, key: Array) -> State:
        return rules.start(self, *chance.spawn(self, key))

    def reset_after(self, key: Array, previous: State) -> State:
        """Do `reset`, but keep the stale cells of the `previous` game, as the study's code does."""
        return rules.start(self, *chance.spawn(self, key), previous.windows)

    def reset_with(self, draws: Draws) -> State:
        check_draws(draws, ("pursuers", "evaders"), ("memory",))
        pursuers = _cells(self, "pursuers", draws["pursuers"], self.n_pursuers)
        evaders = _cells(self, "evaders", draws["evaders"], self.n_evaders)
        memory = draws.get("memory")
        earlier = None if memory is None else views.remembered(self, _memory(self, memory))
        return rules.start(self, pursuers, evaders, earlier)

    def step(self, key: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        return self.step_with({"evader_actions": chance.evader_actions(self, key)}, state, actions)

    def step_with(self, draws: Draws, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        check_draws(draws, ("evader_actions",))
        drawn = shaped("evader_actions", draws["evader_actions"], jnp.int32, (self.n_evaders,))
        actions = shaped("actions", actions, jnp.int32, (self.n_pursuers,))
        over = rules.is_over(self, state)
        reached, own = rules.advance(self, state, actions, drawn)
        reached, own = select(over, state, reached), jnp.where(over, 0, own)
        terminated, truncated = rules.ending(self, reached)
        return reached, Outcome(
            reward=jnp.full_like(own, own.mean()) if self.shared_reward else own,
            terminated=terminated,
            truncated=truncated,
            team_reward=own.sum(),
            illegal=~over & ((actions < 0) | (actions > STAY)),
        )

    def acting(self, state: State) -> Array:
        return jnp.full(self.n_pursuers, ~rules.is_over(self, state))

    def metrics(self, state: State) -> dict[str, Array]:
        captures = jnp.sum(state.evaders == GONE, dtype=jnp.float32)
        return {"score": rules.score(self, state), "captures": captures}

    def positions(self, state: State) -> tuple[Array, Array]:
        """Return the x and y of pursuers, int32[N, 2], and evaders, int32[E, 2]; -1 if caught."""
        pursuers, evaders = (jnp.stack(coordinates(c), -1) for c in (state.pursuers, state.evaders))
        return pursuers, jnp.where(state.evaders[..., None] == GONE, -1, evaders)

    def render(self, state: State) -> str:
        """Draw the map, y downwards: `#` building, `P` pursuers, `e` evaders, `*` both."""
        state = jax.device_get(state)
        living = state.evaders[state.evaders != GONE]
        counts = np.zeros((2, self.width, self.height), int)
        for team, cells in zip(counts, (state.pursuers, living), strict=True):
            np.add.at(team, coordinates(cells), 1)
        signs = np.vectorize(_sign)(self.board.free, *counts)
        width = max(2, *map(len, signs.flat))
        heading = (
            f"step {state.time} of {self.max_steps} | evaders {len(living)} of {self.n_evaders} | "
            f"score {rules.score(self, state):.2f}{' | over' if rules.is_over(self, state) else ''}"
        )
        rows = (" ".join(sign.ljust(width) for sign in row).rstrip() for row in signs.T)
        return "\n".join([heading, *rows])

    def view_spec(self, view: str | None = None) -> Box:
        side = self.obs_range
        if not _is_window(view):
            return Box((2,), 0.0, max(self.width, self.height) - 1.0)
        if view == views.TURNED:
            return Box((STAY * 3 * side**2 + 1,), 0.0, self._most)
        if view == views.PICTURE or not self.sisl:
            return Box((side, side, 3), 0.0, self._most)
        return Box((3 * side**2 + 1,), 0.0, max(1.0, self._most / 10))

    @property
    def _most(self) -> float:
        return float(max(self.n_pursuers, self.n_evaders))  # A whole team can stand on one cell.

    def observation_scale(self, view: str | None = None) -> float:
        return 10.0 if self.sisl and view in (None, views.WINDOW) else 1.0

    def picture_view(self, view: str | None = None) -> str | None:
        return views.PICTURE if _is_window(view) else view

    def observe(self, state: State, view: str | None = None) -> Array:
        return self.unpack(self._packed(state, view), view)

    def observe_packed(self, state: State, seat: ArrayLike, view: str | None = None) -> Array:
        """Return one seat's observation as uint8[size], one byte for each entry."""
        return self._packed(state, view)[seat]

    def unpack(self, packed: Array, view: str | None = None) -> Array:
        if view == views.TURNED:
            return views.unpack_turned(self, packed)
        if not _is_window(view):
            return packed.astype(jnp.float32)
        return views.unpack(self, packed, picture=view == views.PICTURE)

    def _packed(self, state: State, view: str | None) -> Array:
        if _is_window(view):
            return views.pack(self, state.windows)
        return self.positions(state)[0].astype(jnp.uint8)

    def feature_groups(self, view: str | None = None) -> FeatureGroups:
        """Give each of the four moves a row, so that a catch is learned once for all of them."""
        if not _is_window(view):
            raise UserError(f"the view {view!r} has no grouping. Use {views.WINDOW!r}.")
        moves = tuple((move,) for move in range(STAY))
        return FeatureGroups(views.TURNED, STAY, 3 * self.obs_range**2, 1, moves)

    def sketch(self, state: State) -> Sketch:
        pieces = []
        for cells, colour in ((state.pursuers, "blue"), (state.evaders, "red")):
            counts = collections.Counter(cell for cell in cells.tolist() if cell != GONE)
            pieces += [(*coordinates(x), colour, str(n) * (n > 1)) for x, n in counts.items()]
        caught = f"caught {state.evaders.tolist().count(GONE)} of {self.n_evaders}"
        caption = f"step {state.time}   {caught}   return {rules.score(self, state):.0f}"
        return Sketch(caption, ~self.board.free, pieces)

    @property
    def global_state_spec(self) -> Box:
        return Box((self.height, self.width, 3), 0.0, self._most)

    def global_state(self, state: State) -> Array:
        """Return f32[height, width, 3]: the building, and the counts of pursuers and evaders."""
        return self.unpack_global_state(self.global_state_packed(state))

    def global_state_packed(self, state: State) -> Array:
        """Return the int16[N + E] cells of the pursuers and the evaders."""
        return jnp.concatenate([state.pursuers, state.evaders]).astype(jnp.int16)

    def unpack_global_state(self, packed: Array) -> Array:
        whole_map = functools.partial(views.whole_map, self)
        return jnp.vectorize(whole_map, signature="(n)->(y,x,c)")(packed)


def _is_window(view: str | None) -> bool:
    if view is not None and view not in views.VIEWS:
        raise unknown("view of Pursuit", view, views.VIEWS)
    return view != views.POSITION


def _sign(free: bool, pursuers: int, evaders: int) -> str:
    if not pursuers + evaders:
        return "." if free else "#"
    letter = "*" if pursuers and evaders else "P" if pursuers else "e"
    return letter if pursuers + evaders == 1 else f"{letter}{pursuers + evaders}"


def _cells(game: Options, name: str, value: Any, count: int) -> Array:
    """Return the int32[count] cells at int[count, 2] coordinates, which must be free."""
    places, free = shaped(name, value, jnp.int32, (count, 2)), game.board.free
    for x, y in _known(value).reshape(-1, 2):
        if not (0 <= x < game.width and 0 <= y < game.height and free[x, y]):
            raise UserError(f"{name} has ({x}, {y}), which is off the map or in the building.")
    return cell_at(places[:, 0], places[:, 1])


def _memory(game: Options, value: Any) -> Array:
    """Return the counts that cells off the map start with, as uint8[N, 2, R, R]."""
    shape = game.n_pursuers, 2, game.obs_range, game.obs_range
    counts = shaped("memory", value, jnp.int32, shape)
    known = _known(value)
    if np.any((known < 0) | (known > MAX_TEAM)):
        raise UserError(f"memory holds counts, which must be from 0 to {MAX_TEAM}.")
    return counts.astype(jnp.uint8)


def _known(value: Any) -> np.ndarray:
    """Return the entries of `value`, or an empty array if it is traced and cannot be checked."""
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))
    return np.asarray([] if traced else value, int)
