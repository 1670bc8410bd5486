"""The blueprint: the fixed policy that a search improves on, and expects of its partners."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ..capabilities import Dealt
from ..policy import for_mover, from_pytree


class Opinion(NamedTuple):
    """An Opinion holds what the blueprint makes of one seat's observation."""

    gaps: Array  # f32[actions]: 0 for its choice, and infinite for an illegal action
    features: Array  # f32[features], from which a value is read; empty if there are none

    @property
    def choice(self) -> Array:
        """The int32[] action that the blueprint plays."""
        return jnp.argmin(self.gaps, axis=-1).astype(jnp.int32)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Blueprint:
    """A Blueprint is a policy in a game, with what `make_blueprint` has measured of its play.

    Attributes:
        policy: the policy, as a pytree.
        typical_gap: f32[], the median distance from its best output to its second best.
        readout: f32[2, features], which turn the features of a turn and of the turn before into
            the points still to come. None if it has no features, so rollouts play to the end.
        env: the game.
    """

    policy: Any
    typical_gap: ArrayLike
    readout: Array | None
    env: Any = dataclasses.field(metadata={"static": True})

    @property
    def rests(self) -> bool:
        """Whether a seat's memory moves only on its own turns."""
        return from_pytree(self.policy).rests

    def init_memories(self, seats: int) -> Any:
        """Return the [seats, ...] memories with which a game begins."""
        return jax.vmap(from_pytree(self.policy).init_memory, axis_size=seats)()

    def consider(self, state: Any, seat: Array, memory: Any) -> tuple[Any, Opinion]:
        """Show `seat` its view of `state`, and return its next memory and its opinion."""
        env, policy = self.env, from_pytree(self.policy)
        obs = env.unpack(env.observe_packed(state, seat, policy.view), policy.view)
        legal, acting = env.seat_legal_actions(state, seat), env.acting(state)[seat]
        features = jnp.zeros(0)
        if hasattr(policy, "outputs"):
            memory, outputs = policy.outputs(memory, obs, acting, seat)
            liking = jnp.where(legal, outputs.advantage, -jnp.inf)
            if outputs.features is not None:
                known = [1.0, outputs.value, jnp.max(liking), *env.metrics(state).values()]
                features = jnp.append(outputs.features, jnp.stack(known))
        else:
            memory, action = policy.act(jax.random.key(0), memory, obs, legal, acting, seat)
            liking = jnp.where(legal, 1.0 * (jnp.arange(len(legal)) == action), -jnp.inf)
        return memory, Opinion((jnp.max(liking) - liking) / self.typical_gap, features)

    def take_turn(self, state: Any, seats: Array, memories: Any) -> tuple[Any, Opinion]:
        """Move the [S, ...] memories of int32[S] `seats`, and return the mover's opinion.

        The opinion means nothing unless the mover is among `seats`.
        """
        moving = seats == self.env.mover(state)
        if self.rests:
            consider = functools.partial(self.consider, state, self.env.mover(state))
            return for_mover(consider, moving, memories)
        memories, opinions = jax.vmap(self.consider, (None, 0, 0))(state, seats, memories)
        return memories, at(opinions, jnp.argmax(moving))

    def step(self, key: Array, time: ArrayLike, state: Any, action: Array) -> Any:
        """Return the state after the mover's action. One key stands for one order of a deck."""
        env: Any = self.env
        draw = env.cards_drawn(state) if isinstance(self.env, Dealt) else time
        return env.step(jax.random.fold_in(key, draw), state, jnp.full(env.num_agents, action))[0]

    def over(self, state: Any) -> Array:
        """Return bool[], whether the game has ended."""
        return ~jnp.any(self.env.acting(state))

    def score(self, state: Any) -> Array:
        """Return the f32[] score so far."""
        return self.env.metrics(state)["score"]


def at(tree: Any, index: Any) -> Any:
    """Return the entry `index` along the first axis of every leaf."""
    return jax.tree.map(lambda x: x[index], tree)


def repeated(tree: Any, count: int) -> Any:
    """Return `count` copies of every leaf, along a new first axis."""
    return jax.tree.map(lambda x: jnp.broadcast_to(x, (count, *jnp.shape(x))), tree)
