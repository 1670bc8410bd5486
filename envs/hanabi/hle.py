"""Let our policies play in the reference engine, hanabi-learning-environment."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxmarl_coop
from jaxmarl_coop._extras import check_extra
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.policy import Policy, as_pytree, from_pytree
from jaxmarl_coop.statistics import standard_error

from .game import Hanabi
from .observations import views
from .observations.layout import layout_of
from .options import View

_SIZES = ("players", "colors", "ranks", "hand_size", "max_information_tokens", "max_life_tokens")
_OBSERVATION_TYPES = {"minimal": 0, "canonical": 1, "v0": 1, "digest": 1, "seer": 2}
_BATCH = 250  # Games that `engine_score` plays at once.

PolicyLike = Policy | str | os.PathLike[str]


class Agent:
    """An agent plays a policy in the engine's `rl_env`, for one seat or for several.

    Args:
        policy: a Hanabi policy in any view, or the path of a saved one.
        seed: for a policy that samples its moves.
    """

    def __init__(self, policy: PolicyLike, seed: int = 0) -> None:
        if isinstance(policy, str | os.PathLike):
            policy = jaxmarl_coop.load_policy(os.fspath(policy))
        env = getattr(policy, "env", None)
        if not isinstance(env, Hanabi):
            raise UserError(f"the engine plays Hanabi, so it needs a policy for that, not {env}.")
        self.policy, self.env = policy, env
        self._view = View.parse(policy.view or env.default_view)
        self._layout = layout_of(env, View(self._view.base))
        weights = jax.device_put(as_pytree(policy))
        self._decide: Callable[..., Any] = functools.partial(_decide, self._view, weights)
        self._key = jax.random.key(seed)
        self._first_memory: Any = policy.init_memory(), np.zeros(env.players, np.uint32)
        self._memories: dict[int, Any] = {}

    @property
    def config(self) -> dict[str, int]:
        """Return the arguments of `rl_env.HanabiEnv` for the game that the policy was made for."""
        config = {name: getattr(self.env, name) for name in (*_SIZES, "random_start_player")}
        return {**config, "observation_type": _OBSERVATION_TYPES[self._view.base]}

    def reset(self, config: Mapping[str, Any] | None = None) -> None:
        """Forget the last game. Any sizes that `config` gives must be the policy's."""
        self._check_sizes(config or {})
        self._memories.clear()

    def act(self, observation: Mapping[str, Any]) -> dict[str, Any] | None:
        """Return a move, or None off turn. Call it every turn with one of `player_observations`."""
        if "vectorized" not in observation:
            raise UserError("act takes one seat's entry of the engine's 'player_observations'.")
        offset = observation["current_player_offset"]
        seat = (observation["current_player"] - offset) % self.env.players
        bits = _as_array(observation["vectorized"])
        opening = not bits[self._layout.span("last_actor")].any()
        if opening or seat not in self._memories:
            self._check_game(observation, opening)
            self._memories[seat] = self._first_memory

        moves = list(observation["legal_moves_as_int"]) if offset == 0 else [self.env.no_op]
        legal = np.zeros(self.env.no_op + 1, bool)
        legal[moves] = True
        self._key, self._memories[seat], action = self._decide(
            self._key, self._memories[seat], bits[: self._layout.size], legal, seat
        )
        if offset != 0:
            return None
        _check_legal(int(action), moves)
        return observation["legal_moves"][moves.index(int(action))]

    def _check_sizes(self, found: Mapping[str, Any]) -> None:
        for name in _SIZES:
            if name in found and int(found[name]) != getattr(self.env, name):
                raise UserError(
                    f"the policy was made for {name}={getattr(self.env, name)}, but the engine's "
                    f"game has {name}={found[name]}."
                )

    def _check_game(self, observation: Mapping[str, Any], opening: bool) -> None:
        """Refuse a game that does not fit the policy, as far as one observation can tell."""
        hand = observation["card_knowledge"][0]
        sizes = {"players": observation["num_players"], "colors": len(observation["fireworks"])}
        if opening:
            sizes["hand_size"] = len(hand)
            sizes["max_information_tokens"] = observation["information_tokens"]
            sizes["max_life_tokens"] = observation["life_tokens"]
        self._check_sizes(sizes)

        length, base = len(observation["vectorized"]), self._view.base
        fits = length in (self._layout.size, self.env.view_spec("canonical").shape[0])
        if opening and base != "minimal":
            fits &= (hand[0]["rank"] is not None) == (base == "seer")
        if not fits:
            raise UserError(
                f"the engine's observations do not fit a policy with the view {str(self._view)!r}. "
                f"It needs the configuration {self.config}."
            )


def engine_score(policy: PolicyLike, games: int = 1000, seed: int = 0) -> tuple[float, float]:
    """Return the mean self-play score of `games` games in the engine, and its standard error.

    The moves are those of an `Agent`, chosen for many games at once. Game i has the engine's seed
    `seed + i`.
    """
    check_games(games, seed)
    check_extra("hanabi_learning_environment", "peers", "engine_score")
    from hanabi_learning_environment import pyhanabi

    agent, batch = Agent(policy, seed), min(games, _BATCH)
    decide = jax.jit(jax.vmap(jax.vmap(agent._decide)))  # Over games and seats.
    scores: list[int] = []
    for first in range(seed, seed + games, batch):
        seeds = range(first, min(first + batch, seed + games))
        played = [_EngineGame(pyhanabi, {**agent.config, "seed": number}) for number in seeds]
        _play(agent, decide, played, batch)
        scores += [game.state.score() for game in played]
    return mean_score(scores)


def check_games(games: int, seed: int) -> None:
    """Refuse a number of games, or a first seed, that the engine cannot play."""
    if games < 1:
        raise UserError(f"games must be at least 1, not {games}.")
    if not 0 <= seed <= 2**31 - games:
        raise UserError(f"seed must be from 0 to {2**31 - games}, not {seed}.")


def mean_score(scores: list[int]) -> tuple[float, float]:
    """Return the mean of `scores` and its standard error, which is 0 for one game."""
    return float(np.mean(scores)), standard_error(scores) if len(scores) > 1 else 0.0


class _EngineGame:
    """This runs one game in the engine, without the dictionaries that make `rl_env` slow."""

    def __init__(self, pyhanabi: Any, config: dict[str, int]) -> None:
        self.seed = config["seed"]
        self.game = pyhanabi.HanabiGame(config)
        self.encoder = pyhanabi.ObservationEncoder(self.game)
        self.state = self.game.new_initial_state()
        self._deal()

    def show(self, bits: np.ndarray, legal: np.ndarray) -> None:
        """Fill in uint8[seats, size] observations and bool[seats, actions] masks."""
        for seat in range(len(bits)):
            bits[seat] = _as_array(self.encoder.encode(self.state.observation(seat)))
        mover = self.state.cur_player()
        legal[:, :-1], legal[:, -1] = False, np.arange(len(bits)) != mover
        legal[mover, [self.game.get_move_uid(move) for move in self.state.legal_moves()]] = True

    def move(self, actions: np.ndarray, legal: np.ndarray) -> None:
        """Play the mover's entry of the int[seats] `actions`."""
        mover = self.state.cur_player()
        _check_legal(int(actions[mover]), np.flatnonzero(legal[mover]).tolist())
        self.state.apply_move(self.game.get_move(int(actions[mover])))
        self._deal()

    def _deal(self) -> None:
        while self.state.cur_player() < 0:
            self.state.deal_random_card()


def _play(agent: Agent, decide: Callable[..., Any], played: list[_EngineGame], batch: int) -> None:
    """Play up to `batch` games to their end, choosing the moves of all of them at once."""
    shape = (batch, agent.env.players)
    bits = np.zeros((*shape, agent._layout.size), np.uint8)
    legal = np.ones((*shape, agent.env.no_op + 1), bool)
    seats = np.broadcast_to(np.arange(agent.env.players), shape)
    keys = jax.random.split(jax.random.key(played[0].seed), shape)
    memory = jax.tree.map(lambda x: jnp.broadcast_to(x, shape + jnp.shape(x)), agent._first_memory)
    while live := [(i, game) for i, game in enumerate(played) if not game.state.is_terminal()]:
        for i, game in live:
            game.show(bits[i], legal[i])
        keys, memory, actions = decide(keys, memory, bits, legal, seats)
        actions = np.asarray(actions)
        for i, game in live:
            game.move(actions[i], legal[i])


def _as_array(bits: Iterable[int]) -> np.ndarray:
    return np.frombuffer(bytes(iter(bits)), np.uint8)  # Several times faster than np.array.


def _check_legal(action: int, moves: list[int]) -> None:
    """Refuse an illegal move, on which the engine would abort the whole process."""
    if action not in moves:
        raise ValueError(f"the policy chose action {action}, but only {moves} are legal.")


@functools.partial(jax.jit, static_argnums=0)
def _decide(
    view: View, tree: Any, key: Array, memory: Any, bits: Array, legal: Array, seat: Array
) -> tuple[Array, Any, Array]:
    """Return one seat's next key, next memory and action, given the engine's observation."""
    policy: Any = from_pytree(tree)
    key, act_key = jax.random.split(key)
    released = views.released_after(policy.env, bits, memory[1])
    act_key, acting = jax.random.fold_in(act_key, seat), ~legal[-1]
    obs = views.from_engine(policy.env, bits.astype(jnp.float32), view, released, acting)
    moved, action = policy.act(act_key, memory[0], obs, legal, acting, seat)
    return key, (moved, released), action
