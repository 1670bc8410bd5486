"""Let a searching agent play in the reference engine, which hands it only one seat's view."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop._extras import check_extra
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.search import SearchConfig, particle_belief
from jaxmarl_coop.search.beliefs import Belief
from jaxmarl_coop.search.games import make_team
from jaxmarl_coop.search.searcher import Player

from . import unseen
from .game import Hanabi
from .hle import Agent, PolicyLike, check_games, mean_score
from .moves import COLOUR_HINT, PLAY, RANK_HINT, SLOTS_AT, TARGET_AT
from .observations import views
from .observations.layout import layout_of
from .options import View
from .state import State


class SearchAgent(Agent):
    """This `Agent` improves on its policy by search. It must be shown every turn of a game.

    Args:
        policy: the blueprint, which its partners are taken to play too.
        seed: decides its searches.
        config: the settings of each search.
        seats: the seats that search, whichever agents play them.
        belief: as for `search`.
    """

    def __init__(
        self,
        policy: PolicyLike,
        seed: int = 0,
        config: SearchConfig | None = None,
        seats: Sequence[int] = (0,),
        belief: Belief = particle_belief,
    ) -> None:
        super().__init__(policy, seed)
        self._team = make_team(self.env.standard(), self.policy, seats, config, belief)
        # The policy's own view is worked out from a state, which needs all of the canonical bits.
        self._view = View("canonical")
        self._layout = layout_of(self.env, self._view)
        self._first_memory, self._decide = None, self._search
        self._offset = 0  # of the mover from the seat whose observation is being read

    def act(self, observation: Mapping[str, Any]) -> dict[str, Any] | None:
        """Do as `Agent.act` does, and refuse a game of which a turn has been left out."""
        # The bits of an opening position do not say who moves first.
        self._offset = observation.get("current_player_offset", 0)
        return super().act(observation)

    def score(self, games: int = 200, seed: int = 0) -> tuple[float, float]:
        """Do as `engine_score` does, on the same deals, with this agent in every seat."""
        check_games(games, seed)
        check_extra("hanabi_learning_environment", "peers", "SearchAgent.score")
        from hanabi_learning_environment import rl_env

        scores = []
        for number in range(seed, seed + games):
            engine = rl_env.HanabiEnv({**self.config, "seed": number})
            seen, done = engine.reset(), False
            while not done:
                moves = [self.act(observation) for observation in seen["player_observations"]]
                seen, _, done, _ = engine.step(moves[seen["current_player"]])
            scores.append(engine.state.score())
        return mean_score(scores)

    def _search(
        self, key: Array, player: Player | None, bits: np.ndarray, legal: np.ndarray, seat: int
    ) -> tuple[Array, Player, int]:
        env, on_turn = self._team.blueprint.env, not legal[-1]
        before = player and player.record.state
        state = _state_seen(env, bits, seat, self._offset, before)
        if not _follows(env, before, state):
            raise UserError(
                f"a search needs the whole game, so `act` must be given seat {seat}'s observation "
                "once on every turn, whoever moves."
            )
        if player is None:
            player = self._team.seat(seat, state)
        else:
            player.see(np.int32(_last_action(env, int(state.last_move))), state)
        key, search_key = jax.random.split(key)
        return key, player, player.choose(search_key) if on_turn else env.no_op


@functools.partial(jax.jit, static_argnums=0)
def _state_seen(env: Hanabi, bits: Array, seat: int, offset: int, before: Any) -> State:
    """Return the state that the engine's bits show `seat`, given the one before, if any."""
    bits, nothing = bits.astype(jnp.float32), jnp.zeros(env.players, jnp.uint32)
    state = views.state_from_engine(env, bits, nothing, offset)
    if before is None:
        counts = {"turns_left": jnp.int32(env.players), "moves_made": jnp.int32(0)}
    else:
        hints = state.last_move & (COLOUR_HINT | RANK_HINT) != 0
        slot = jnp.where(hints, 0, state.last_move >> SLOTS_AT & 0xFF)
        counts = {
            "turns_left": before.turns_left - (before.cards_left == 0),
            "moves_made": before.moves_made + 1,
            "released": jnp.append(before.released[1:], slot),
        }
    state = state._replace(mover=(state.mover + seat) % env.players, **counts)
    return unseen.without_own_hand(env, state, seat)


def _follows(env: Hanabi, before: Any, state: State) -> bool:
    """Return whether `state` is one turn after `before`, or without that is an opening."""
    if before is None:
        return not state.last_move
    return int(state.mover) == (int(before.mover) + 1) % env.players


def _last_action(env: Hanabi, move: int) -> int:
    """Return the action that made `move`."""
    if move & (COLOUR_HINT | RANK_HINT):
        of_rank, value = divmod((move & -move).bit_length() - 1, 5)
        return env.hint_action(bool(of_rank), (move >> TARGET_AT & 0b111) - 1, value)
    return (move >> SLOTS_AT & 0xFF).bit_length() - 1 + env.slots * bool(move & PLAY)
