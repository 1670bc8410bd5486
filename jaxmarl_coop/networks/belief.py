"""Networks that guess what a seat cannot see, slot by slot (arXiv:2103.04000).

Their `advantage` output is a context vector, from which `walk` makes the guesses.
"""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ..env.unseen import Unseen, grounded_weights, one_hot, pick
from ..errors import UserError
from ..losses import legal_logits
from ..precision import in_32_bits
from .base import Dense, Network, Outputs, Params
from .equivariant import Equivariant
from .lstm import Lstm, linear, lstm_step, through

_CLASS_WIDTH = 8


class BeliefNetwork(Network, kw_only=True):
    """An auto-regressive model of a seat's hidden items.

    Attributes:
        unseen_shape: (slots, classes).
        grounded: whether its outputs multiply the weights of the grounded belief. It then starts
            as that belief, and never guesses what hints or counts rule out.
    """

    unseen_shape: tuple[int, int]
    grounded: bool

    def guess(self, carry: Any, context: Array, slot: int, previous: Array) -> tuple[Any, Array]:
        """Return the next carry and a slot's logits, given the one-hot item in the slot before."""
        raise NotImplementedError

    def walk(
        self, context: Array, unseen: Unseen, choose: Callable[[int, Array], Array]
    ) -> tuple[Array, Array]:
        """Return f32[..., slots, classes] logits, and the items that `choose` picks from them."""
        previous = earlier = jnp.zeros(unseen.stock.shape)
        carry, logits, items = None, [], []
        for slot in range(self.unseen_shape[0]):
            carry, own = self.guess(carry, context, slot, previous)
            if self.grounded:
                weights = grounded_weights(unseen, slot, earlier)
                own = legal_logits(own + jnp.log(jnp.maximum(weights, 1)), weights > 0)
            logits.append(own)
            items.append(jnp.where(unseen.items[..., slot] >= 0, choose(slot, own), -1))
            previous = one_hot(unseen, items[-1])
            earlier += previous
        return jnp.stack(logits, axis=-2), jnp.stack(items, axis=-1)

    def logits(self, context: Array, unseen: Unseen) -> Array:
        """Return f32[..., slots, classes] logits. Each slot is told the true items before it."""
        return self.walk(context, unseen, lambda slot, _: unseen.items[..., slot])[0]

    def draw(self, key: Array, context: Array, unseen: Unseen) -> Array:
        """Draw int32[..., slots] items. Each slot is told the items drawn before it."""
        noise = jax.random.uniform(key, unseen.items.shape)
        return self.walk(context, unseen, lambda slot, x: pick(noise[..., slot], nn.softmax(x)))[1]

    @nn.nowrap
    @in_32_bits
    def init_params(self, key: Array) -> Params:
        slots, classes = self.unseen_shape
        blank = Unseen(jnp.zeros(slots, int), jnp.ones((slots, classes), bool), jnp.ones(classes))

        def everything(network: BeliefNetwork) -> Array:
            _, outputs = network(jnp.zeros(self.memory_size), jnp.zeros(self.inputs))
            return network.logits(outputs.advantage, blank)

        return self.init(key, method=everything)


class LstmBelief(BeliefNetwork, Lstm, kw_only=True):
    """The paper's belief runs `layers` LSTM layers over time, and then an LSTM over the slots."""

    @property
    def encoder_depth(self) -> int:
        return 2

    def setup(self) -> None:
        super().setup()
        classes, embedded = self.unseen_shape[1], max(self.width // 8, 1)
        self.embedding = linear(classes, embedded, use_bias=False)
        self.slot_input = linear(self.width, 4 * self.width)
        self.slot_hidden = linear(self.width, 4 * self.width)
        self.classes = linear(self.width, classes)

    def embed(self, obs: Array) -> tuple[Array, Array | None]:
        return super().embed(obs) if self.layers else (through(self.encoder, obs), None)

    def cell(self, memory: Array, rnn_input: Array) -> tuple[Array, Array]:
        return super().cell(memory, rnn_input) if self.layers else (memory, rnn_input)

    def heads(self, skip: Array | None, rnn_output: Array) -> Outputs:
        return _as_outputs(rnn_output)

    def guess(self, carry: Any, context: Array, slot: int, previous: Array) -> tuple[Any, Array]:
        h, c = carry or (jnp.zeros_like(context),) * 2
        given = jnp.concatenate([self.embedding(previous), context], axis=-1)
        h, c = lstm_step(self.slot_input(given) + self.slot_hidden(h), c)
        return (h, c), self.classes(h)


class EquivariantBelief(BeliefNetwork, Equivariant, kw_only=True):
    """Each row's units give the logits of the classes that belong to that row.

    They also give each class a short vector, by which an item guessed for one slot tilts the next.

    Attributes:
        item_rows: the leading rows that hold the classes, or 0 if all rows do.
    """

    item_rows: int = 0

    def setup(self) -> None:
        super().setup()
        slots, classes = self.unseen_shape
        small = nn.initializers.variance_scaling(0.01, "fan_in", "truncated_normal")
        self.of_units = Dense(self.row_width, use_bias=False)
        self.of_trunk = Dense(self.row_width)
        per_row, spare = divmod(classes, rows := self.item_rows or len(self.row_actions))
        if spare:
            raise UserError(
                f"this view's {rows} rows do not hold the {classes} kinds of item evenly, so an "
                "equivariant belief needs another view."
            )
        self.direct = Dense(per_row * slots, kernel_init=small)
        self.traits = Dense(per_row * _CLASS_WIDTH)
        self.slot_state = Dense(slots * _CLASS_WIDTH)
        self.mix = Dense(4 * _CLASS_WIDTH)
        self.tilt = Dense(slots * _CLASS_WIDTH, kernel_init=small)

    def heads(self, skip: tuple[Array, Array], rnn_output: Array) -> Outputs:
        trunk, units = self.top(skip[0], rnn_output), skip[1][..., : self.item_rows or None, :]
        batch = trunk.shape[:-1]
        rows = self.of_units(units.reshape(-1, self.row_width)).reshape(units.shape)
        rows = nn.relu(rows + self.of_trunk(trunk)[..., None, :]).reshape(-1, self.row_width)
        parts = self.direct(rows), self.traits(rows), self.slot_state(trunk)
        return _as_outputs(jnp.concatenate([x.reshape(*batch, -1) for x in parts], axis=-1))

    def guess(self, carry: Any, context: Array, slot: int, previous: Array) -> tuple[Any, Array]:
        (slots, classes), batch = self.unseen_shape, context.shape[:-1]
        direct, traits, states = jnp.split(
            context, [classes * slots, classes * (slots + _CLASS_WIDTH)], axis=-1
        )
        traits = traits.reshape(*batch, classes, _CLASS_WIDTH)
        last = jnp.sum(previous[..., None] * traits, axis=-2)
        so_far = last if carry is None else carry + last
        own = slice(slot * _CLASS_WIDTH, (slot + 1) * _CLASS_WIDTH)
        mixed = nn.relu(self.mix(jnp.concatenate([states[..., own], last, so_far], axis=-1)))
        tilted = jnp.sum(traits * self.tilt(mixed)[..., None, own], axis=-1)
        return so_far, direct.reshape(*batch, classes, slots)[..., slot] + tilted


def _as_outputs(context: Array) -> Outputs:
    return Outputs(jnp.zeros(context.shape[:-1]), context, features=context)
