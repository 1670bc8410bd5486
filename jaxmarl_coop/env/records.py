"""Hold recorded games as arrays, and replay them through `reset_with` and `step_with`."""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from . import Env, Outcome


class Records(NamedTuple):
    """Records hold G games, padded to T steps. A single game has no leading axis."""

    deal: dict[str, Any]  # [G, ...], the draws at reset
    draws: dict[str, Any]  # [G, T, ...], the draws at each step
    actions: Any  # int[G, T, agents]; or int[G, T, 1], the mover's
    length: Any  # int[G], at least 1; a record may stop before its game ends
    repeats: Any = None  # int[G], the further records of each game that `distinct` has left out

    @property
    def games(self) -> int:
        """Return the number of games, G."""
        return len(self.length)

    def take(self, index: Any) -> "Records":
        """Return the games at a NumPy `index`."""
        return jax.tree.map(lambda x: x[index], self)

    def distinct(self) -> "Records":
        """Drop repeated games. Use it where there are so many deals that equal games are copies.

        A game is its deal, its actions and the draws between them. A record that stops early is a
        repeat of any that goes on from there.
        """
        contents = self._contents()
        repeats = np.zeros(self.games, np.int32) if self.repeats is None else self.repeats.copy()
        kept = np.ones(self.games, bool)
        # In sorted order, a record stands just before one that goes on from it, if there is any.
        # Of equal records, the first one read comes last, and so is kept.
        order = sorted(range(self.games), key=lambda game: (contents[game], -game))
        for game, after in itertools.pairwise(order):
            if contents[after].startswith(contents[game]):
                repeats[after] += repeats[game] + 1
                kept[game] = False
        return self._replace(repeats=repeats).take(kept)

    def split(self, share: float) -> tuple["Records", "Records"]:
        """Return the games to train on, and about a `share` held out, the same for every seed.

        The split of `distinct` records does not depend on their order. It keeps the games of one
        deal on one side, unless there is no other deal, since a network can memorise a deal.
        """
        records, groups = self, np.arange(self.games)
        if self.repeats is not None:
            contents = self._contents()
            records = self.take(np.array(sorted(range(self.games), key=contents.__getitem__)))
            deals = np.unique(records._deals(), axis=0, return_inverse=True)[1].ravel()
            groups = deals if deals.any() else groups
        sizes = np.bincount(groups)
        order = np.random.RandomState(0).permutation(len(sizes))  # NumPy never changes this stream.
        missed = np.cumsum([0, *sizes[order]]) - round(share * self.games)
        count = min(max(int(np.abs(missed).argmin()), share > 0), len(sizes) - 1)
        held = np.isin(groups, order[:count])
        return records.take(~held), records.take(held)

    def with_other_deals(self, others: "Records") -> "Records":
        """Return the games whose deal is not among `others`, which must have the same dtypes."""
        known = set(map(bytes, others._deals()))
        return self.take(np.array([bytes(deal) not in known for deal in self._deals()], bool))

    def _deals(self) -> np.ndarray:
        return _bytes_of(self.deal, self.games)

    def _contents(self) -> list[bytes]:
        """Return each game as bytes, up to its last action: nobody acted on any later draw."""
        shape = self.actions.shape[:2]
        draws = _bytes_of(self.draws, *shape)
        steps = np.concatenate([_bytes_of(self.actions, *shape), draws], axis=-1)
        ends = np.asarray(self.length) * steps.shape[-1] - draws.shape[-1]
        games = zip(self._deals(), steps, ends, strict=True)
        return [deal.tobytes() + played.tobytes()[:end] for deal, played, end in games]


def _bytes_of(arrays: Any, *axes: int) -> np.ndarray:
    """Return uint8[*axes, bytes], the bytes of a pytree at each index of its leading `axes`."""
    flat = (np.ascontiguousarray(x).reshape(*axes, -1) for x in jax.tree.leaves(arrays))
    return np.concatenate([np.zeros((*axes, 0), np.uint8), *(x.view(np.uint8) for x in flat)], -1)


def recorded_actions(env: Env[Any], records: Records, at: Any) -> Array:
    """Return the int32[agents] actions at `at`, an index into the games and their steps."""
    return jnp.broadcast_to(records.actions[at].astype(jnp.int32), env.num_agents)


def recorded_step(env: Env[Any], records: Records, at: Any, state: Any) -> tuple[Any, Outcome]:
    """Play the recorded step at `at` from `state`, and return the next state and the outcome."""
    draws = {name: values[at] for name, values in records.draws.items()}
    return env.step_with(draws, state, recorded_actions(env, records, at))


def replay(env: Env[Any], record: Records) -> tuple[Any, Array, Array]:
    """Replay one game, and return the [T, ...] states before each step and what was done in them.

    That is the int32[T, agents] actions, and bool[T], which is false on the padding.
    """

    def turn(carry: tuple[Any, Array], time: Array) -> tuple[Any, Any]:
        state, live = carry
        reached, outcome = recorded_step(env, record, time, state)
        shown = state, recorded_actions(env, record, time), live & (time < record.length)
        return (reached, live & ~outcome.done), shown

    record = jax.tree.map(jnp.asarray, record)
    start = env.reset_with(record.deal), jnp.bool_(True)
    return jax.lax.scan(turn, start, jnp.arange(len(record.actions)))[1]
