"""Provide a scripted player that plays safe cards, hints playable ones, and saves last copies."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .._shared.scripted import Scripted
from .game import Hanabi
from .observations.layout import layout_of
from .options import View

# Every action gets one of these priorities, plus a tie-break below 1. The best legal one is made.
_MISLEAD, _GUESS, _STALL, _DISCARD, _INFORM, _GAMBLE, _POINT, _SAVE, _PLAY = range(9)


class _Features(NamedTuple):
    """These are the parts of one observation. Seats count from the observer."""

    cards: Array  # f32[P - 1, H, K], the other hands
    possible: Array  # f32[P, H, K], what the hints allow
    hinted: Array  # bool[P, H]
    signalled: Array  # bool[H], own cards that a colour hint has just touched
    left: Array  # f32[K], copies neither played nor discarded
    playable: Array  # bool[K]
    useless: Array  # bool[K], played already or out of reach
    tokens: Array  # f32[]
    lives: Array  # f32[]
    deck: Array  # f32[]

    @property
    def critical(self) -> Array:
        """Return bool[K], true for a card that is still needed and has one copy left."""
        return (self.left == 1) & ~self.useless


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class RuleBased(Scripted):
    """This player is deterministic, has no memory, and plays under any options.

    It has one convention: a colour hint to the next seat asks it to play the newest touched card
    that could fit. Every other hint means only what it says.
    """

    env: Hanabi
    view: str = dataclasses.field(default="canonical", init=False)
    plays = Hanabi

    def choose(self, obs: Array, legal: Array, seat: ArrayLike) -> Array:
        seen = _read(self.env, jnp.asarray(obs))
        belief = seen.possible[0] * (seen.left - seen.cards.sum((0, 1)))
        priorities = [
            _DISCARD + _expendable(seen, belief, seen.hinted[0]),
            _play_priorities(seen, belief),
            *_hint_priorities(self.env, seen),
            jnp.zeros(1),
        ]
        best = jnp.argmax(jnp.where(legal, jnp.concatenate(priorities), -1))
        return best.astype(jnp.int32)


def _read(env: Hanabi, obs: Array) -> _Features:
    layout = layout_of(env, View("canonical"))

    def feature(name: str) -> Array:
        return obs[layout.flat[name]] if name in layout.flat else jnp.zeros(())

    seats = (-1, env.slots, env.max_score)
    heights = feature("stacks")[0] @ np.arange(1, env.ranks + 1, dtype=np.float32)
    ranks, is_copy = np.arange(env.ranks), np.repeat(np.eye(env.ranks), env.copies, axis=0)
    played = ranks < heights[:, None]
    left = np.array(env.copies) - feature("pile")[0] @ is_copy - played
    blocked = jnp.cumsum((left == 0) & ~played, axis=1) > 0
    hinted = feature("hinted_colour").any((1, 2)) | feature("hinted_rank").any((1, 2))
    to_me = feature("last_colour").any() & (feature("last_target")[0, 0, 0] > 0)
    return _Features(
        cards=feature("cards").reshape(seats),
        possible=feature("possible").reshape(seats),
        hinted=hinted.reshape(env.players, env.slots),
        signalled=to_me & (feature("last_touched")[0, 0] > 0),
        left=left.ravel(),
        playable=(ranks == heights[:, None]).ravel(),
        useless=jnp.ravel(played | blocked),
        tokens=feature("tokens").sum(),
        lives=feature("lives").sum(),
        deck=feature("deck").sum(),
    )


def _chance(belief: Array, cards: ArrayLike) -> Array:
    """Return the f32[..., H] share of f32[..., H, K] weights that lies on the bool[K] `cards`."""
    return (belief * cards).sum(-1) / jnp.maximum(belief.sum(-1), 1)


def _surely(belief: Array, cards: ArrayLike) -> Array:
    return _chance(belief, cards) > 0.999


def _newest(slots: Array) -> Array:
    """Keep only the last true entry of bool[..., H] `slots`."""
    return slots & (jnp.cumsum(slots, -1) == slots.sum(-1, keepdims=True))


def _expendable(seen: _Features, belief: Array, hinted: Array) -> Array:
    """Score f32[H] discards below 1: useless cards first, then the oldest unhinted, then safe."""
    age = np.linspace(0.1, 0, len(hinted))
    by_hints = jnp.where(hinted, 0.4 * (1 - _chance(belief, seen.critical)), 0.5 + age)
    return jnp.where(_surely(belief, seen.useless), 0.9, by_hints)


def _play_priorities(seen: _Features, belief: Array) -> Array:
    chance = _chance(belief, seen.playable)
    could_fit = _chance(seen.possible[0] * seen.left, seen.playable) > 0
    asked = _newest(seen.signalled & could_fit) & (chance > 0)
    gambles = (seen.lives > 1) & (chance > jnp.where(seen.deck > 0, 0.7, 0))
    # A signal is forgotten after one move, so it goes before a card that is known to fit.
    return jnp.select(
        [asked, _surely(belief, seen.playable), gambles],
        [_PLAY + 0.5, _PLAY, _GAMBLE + chance / 2],
        _GUESS + chance / 2,
    )


def _hint_priorities(env: Hanabi, seen: _Features) -> tuple[Array, Array]:
    """Return the priorities of colour hints and rank hints. Axes are target, hint, slot, card."""
    colour, rank = np.divmod(np.arange(env.max_score), env.ranks)
    names = np.vstack([np.eye(env.colors)[colour].T, np.eye(env.ranks)[rank].T])[:, None] > 0
    is_colour = np.arange(len(names)) < env.colors
    is_next = np.arange(env.players - 1)[:, None] == 0

    cards, before = seen.cards[:, None], (seen.possible[1:] * seen.left)[:, None]
    touched = _surely(cards, names)
    after = before * (touched[..., None] == names)
    knew = _surely(before, seen.playable)
    asked = _newest(touched & (_chance(after, seen.playable) > 0))
    asked &= (is_next & is_colour)[..., None]
    misleads = (asked & ~_surely(cards, seen.playable)).any(-1)

    # A card counts once, and not at all if somebody already knows to play a copy of it.
    will_play = asked | _surely(after, seen.playable)
    promised = (cards * knew[..., None]).any((0, 1, 2))
    new_plays = ((cards * will_play[..., None]).any(-2) & ~promised).sum(-1)

    next_discard = jnp.argmax(_expendable(seen, before[0, 0], seen.hinted[1]))
    at_risk = _surely(cards[0, 0], seen.critical) & ~seen.hinted[1] & ~knew[0].any()
    at_risk &= (np.arange(env.slots) == next_discard) & (seen.deck > 0)
    saves = is_next & at_risk.any() & ((touched & at_risk).any(-1) | (new_plays > 0))

    news = 1 - after.sum((-2, -1)) / before.sum((-2, -1)).clip(1)
    has_time = (seen.tokens > env.max_information_tokens / 2) | (seen.deck <= 1)
    priority = jnp.select(
        [misleads, saves, new_plays > 0, has_time], [_MISLEAD, _SAVE, _POINT, _INFORM], _STALL
    )
    priority += (new_plays + news) / (env.slots + 2)
    return priority[:, : env.colors].ravel(), priority[:, env.colors :].ravel()
