"""A game of Hanabi that is small enough to enumerate, and blueprints with random weights."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np

from envs.hanabi import Hanabi
from envs.hanabi.play.match import Match, deal
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks import Mlp
from jaxmarl_coop.search import SearchConfig, extend_record, make_blueprint, start_record

SIZES = {"colors": 2, "ranks": 3, "hand_size": 2, "max_life_tokens": 4}
EXACT = {"softness": 0, "floor": 0}
CONFIG = SearchConfig(particles=32, rollouts=64, reach=100, threshold=0, anchor=0)


def blueprint_of(players=2, own_turns_only=True):
    return _blueprint_of(players, own_turns_only)


@functools.cache
def _blueprint_of(players, own_turns_only):
    """Its memory is fed the cards that it sees, so each guess gives it another."""
    env = Hanabi(players=players, **SIZES)
    network = Mlp(
        inputs=env.observation_spec.shape[0],
        actions=env.action_spec.n,
        hidden=(16,),
        memory_width=8,
    )
    like = jax.eval_shape(network.init_params, jax.random.key(0))
    rng = np.random.default_rng(3)
    params = jax.tree.map(lambda x: rng.normal(0, 0.3, x.shape).astype(np.float32), like)
    return make_blueprint(env, NetworkPolicy(params, network, env, None, own_turns_only), 128)


def played(blueprint, seed):
    """A whole game of the blueprint, by code that knows nothing of search."""
    match = Match(deal(blueprint.env, "abc", seed), [blueprint.policy])
    match.play_on()
    return match


def records_of(blueprint, match, seat=0, doubt=0.0):
    """The record of `seat` on each of its turns."""
    record, found = start_record(blueprint, match.turns[0].state, seat, doubt), []
    for number, move in enumerate(match.referee.moves):
        found += [record] * (number % blueprint.env.players == seat)
        record = extend_record(blueprint, record, np.int32(move), match.turns[number + 1].state)
    return found


def own_places(match, time):
    """The places in the deck of seat 0's cards after `time` moves, and the cards drawn."""
    env = match.env
    own, drawn = list(range(env.slots)), env.players * env.slots
    for number, move in enumerate(match.referee.moves[:time]):
        if move < env.first_colour_hint:
            if number % env.players == 0:
                del own[move % env.slots]
                own += [drawn] * (drawn < env.deck_size)
            drawn = min(drawn + 1, env.deck_size)
    return own, drawn


def possible_decks(blueprint, match, time):
    """Every way to put unseen copies into seat 0's hand that gives the same game up to `time`.

    The partners must have made the same moves, and seat 0 must have seen the same.
    """
    deck, (own, drawn) = np.array(match.record.deck), own_places(match, time)
    unseen, decks = [*own, *range(drawn, len(deck))], []
    for chosen in itertools.permutations(unseen, len(own)):
        decks.append(other := deck.copy())
        other[unseen] = deck[[*chosen, *(place for place in unseen if place not in chosen)]]
    padded = np.resize(decks, (_MOST_DECKS, len(deck)))  # The first is the true deck.
    moves = np.zeros(match.env.max_steps, np.int32)
    moves[:time] = match.referee.moves[:time]
    seen, chosen = (np.asarray(x) for x in _replay(blueprint.policy, padded, moves))
    partners = [number for number in range(time) if number % match.env.players]
    same = (seen[:, : time + 1] == seen[0, : time + 1]).all(axis=(1, 2))
    same &= (chosen[:, partners] == moves[partners]).all(axis=1)
    return np.array(decks)[same[: len(decks)]], own


_MOST_DECKS = 90  # Ten unseen copies, for two slots.


@jax.jit
@functools.partial(jax.vmap, in_axes=(None, 0, None))
def _replay(policy, deck, moves):
    env, seats = policy.env, jnp.arange(policy.env.players)

    def turn(carry, move):
        state, memories = carry
        given = env.observe(state), env.legal_actions(state), env.acting(state), seats
        memories, choices = jax.vmap(functools.partial(policy.act, None))(memories, *given)
        reached, _ = env.step_with({"card": deck[-state.cards_left]}, state, move)
        return (reached, memories), (given[0][0], choices[state.mover])

    start = env.reset_with({"hands": deck[: env.players * env.slots].reshape(env.players, -1)})
    return jax.lax.scan(turn, (start, jnp.zeros((env.players, policy.network.memory_size))), moves)[
        1
    ]


def shares(items, weights=None):
    """The probability of each pair of cards, in the order of the exact table."""
    counts = np.bincount(np.asarray(items) @ [6, 1], weights, 36)
    return counts / counts.sum()
