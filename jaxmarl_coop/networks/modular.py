"""A task module that learns which actions can be good, and partner modules that break the ties."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import sequential_vmap
from jax.typing import ArrayLike

from .base import Dense, Network, Outputs, Params
from .encoder import Encoder
from .mlp import Initializer


class Parts(NamedTuple):
    """Parts hold the separate outputs of the task module and of each partner's module."""

    task_logits: Array  # f32[..., actions]
    logits: Array  # f32[partners, ..., actions], each partner's whole policy
    values: Array  # f32[partners, ...]
    latent: Array  # f32[..., latent_width], which the partner modules read


class _Module(nn.Module):
    """A module has a policy branch and a value branch, which share no weights but an encoder's."""

    widths: tuple[int, int]
    actions: int
    encoder: Encoder | None = None

    @nn.compact
    def __call__(self, x: Array) -> tuple[Array, Array, Array]:
        """Return the policy's last hidden layer, its logits, and the value."""
        x = self.encoder(x) if self.encoder else x

        def branch(name: str, outputs: int, gain: float) -> tuple[Array, Array]:
            hidden = x
            for i, width in enumerate(self.widths):
                hidden = nn.relu(_dense(f"{name}_{i}", width, math.sqrt(2))(hidden))
            return hidden, _dense(f"{name}_2", outputs, gain)(hidden)

        return *branch("policy", self.actions, 0.01), branch("value", 1, 1.0)[1][..., 0]


class Modular(Network, kw_only=True):
    """Partner k's policy is softmax(g + h_k), and its value u + w_k (Shih et al., ICLR 2021).

    The outputs are those of the mean of the partners' policies. To play with one partner, apply the
    network to `modules_of(params, k)`.

    Attributes:
        partners: how many partner modules fresh parameters have, stacked along their first axis.
        latent_width: the width of the task policy's last hidden layer, which is all that they see.
        main: without it, the task logits g are left out of every policy.
        encoder: if given, it is part of the task module, which reads its features.
    """

    partners: int
    width: int
    latent_width: int
    main: bool = True
    encoder: Encoder | None = None

    @nn.compact
    def parts(self, x: Array) -> Parts:
        """Return each module's outputs for observations that are already scaled."""
        encoder = self.encoder and self.encoder.unbind()[0]  # Its weights go under "task".
        z, g, u = _Module((self.width, self.latent_width), self.actions, encoder, name="task")(x)
        stacked: Any = nn.vmap(
            _Module,
            variable_axes={"params": 0},
            split_rngs={"params": True},
            in_axes=None,
            axis_size=self.partners if self.is_initializing() else None,
        )
        _, h, w = stacked((self.width, self.width), self.actions, name="partners")(z)
        return Parts(g, g + h if self.main else h, u + w, z)

    def heads(self, skip: None, rnn_output: Array) -> Outputs:
        _, logits, values, latent = self.parts(rnn_output)
        mixed = logits[0] if len(logits) == 1 else nn.logsumexp(nn.log_softmax(logits), axis=0)
        return Outputs(values.mean(axis=0), mixed, features=latent)


def modules_of(params: Params, partner: ArrayLike) -> Params:
    """Return the task module with one partner's module. A single module serves every partner."""
    modules = params["params"]
    own = jax.tree.map(lambda x: x[jnp.remainder(partner, len(x))][None], modules["partners"])
    return joined(params, {"params": {"partners": own}})


def joined(task: Params, partners: Params) -> Params:
    """Return the task module of one set of parameters, with the partner modules of another."""
    return {"params": {"task": task["params"]["task"], "partners": partners["params"]["partners"]}}


def _dense(name: str, features: int, gain: float) -> nn.Dense:
    return Dense(features, kernel_init=_orthogonal(gain), name=name)


def _orthogonal(gain: float) -> Initializer:
    """Return an initializer that draws one orthogonal matrix at a time, even under `vmap`.

    On a CPU a batched QR waits for XLA's thread pool from inside it, so that as many of them at
    once as there are cores never end.
    """

    def init(key: Array, shape: Sequence[int], dtype: Any = jnp.float32) -> Array:
        return sequential_vmap(lambda k: nn.initializers.orthogonal(gain)(k, shape, dtype))(key)

    return init
