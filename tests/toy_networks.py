"""A picture game and networks, as a user would write them: some sound and some faulty."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxmarl_coop import Box, Discrete, Env, Outcome
from jaxmarl_coop.env import select
from jaxmarl_coop.networks import Network, Outputs


class Shown(NamedTuple):
    cell: jax.Array
    time: jax.Array
    score: jax.Array


@dataclasses.dataclass(frozen=True)
class Flash(Env):
    """A dot shows on the first step alone, and the seats name its row after `delay` more."""

    delay: int = 0

    num_agents = 2
    action_spec = Discrete(3)
    observation_spec = Box((3, 4, 1), 0, 1)
    max_steps = property(lambda self: self.delay + 1)

    def reset(self, key):
        return Shown(jax.random.randint(key, (), 0, 12), jnp.int32(0), jnp.float32(0))

    def step(self, key, state, actions):
        reward = jnp.mean(jnp.asarray(actions) == state.cell // 4) * (state.time == self.delay)
        moved = Shown(state.cell, state.time + 1, state.score + reward)
        after = select(state.time > self.delay, state, moved)
        over, never = after.time > self.delay, jnp.zeros(2, bool)
        return after, Outcome(
            reward=jnp.full(2, reward),
            terminated=over,
            truncated=never[0],
            team_reward=reward,
            illegal=never,
        )

    def observe(self, state, view=None):
        picture = jax.nn.one_hot(state.cell, 12).reshape(3, 4, 1) * (state.time == 0)
        return jnp.stack([picture, picture])

    def acting(self, state):
        return jnp.full(2, state.time <= self.delay)

    def metrics(self, state):
        return {"score": state.score}


class Eyes(nn.Module):
    width: int = 8
    activation: Callable = nn.relu

    wants_picture = True

    @nn.compact
    def __call__(self, obs):
        x = self.activation(nn.Conv(4, (2, 2))(obs))
        return self.activation(nn.Dense(self.width)(x.reshape(*obs.shape[:-3], -1)))


class Plain(nn.Module):
    """It flattens in the commonest way, which allows only one batch axis."""

    width: int = 8

    @nn.compact
    def __call__(self, obs):
        return nn.relu(nn.Dense(self.width)(obs.reshape(len(obs), -1)))


class Everything(nn.Module):
    torso: nn.Module = Plain()
    sizes: Sequence[int] = (4,)
    kernels: tuple[tuple[int, int], ...] = ()
    gain: "float" = 1.0
    label: str = "a"
    on: bool = False
    limit: int | None = None
    activation: Callable[[jax.Array], jax.Array] = nn.relu
    kernel_init: Callable = nn.initializers.lecun_normal()
    anything: Any = 0

    @nn.compact
    def __call__(self, obs):
        x = self.torso(obs)
        for size in self.sizes:
            x = self.activation(nn.Dense(size, kernel_init=self.kernel_init)(x))
        return self.gain * x


class Leaky(Network):
    """A whole network, with a memory of its own making."""

    width: int = 8
    obs_shape: tuple[int, ...] = ()

    @property
    def memory_size(self):
        return self.width

    def setup(self):
        self.eyes, self.value, self.policy = Eyes(self.width), nn.Dense(1), nn.Dense(self.actions)

    def embed(self, obs):
        return self.eyes(obs.reshape(*obs.shape[:-1], *self.obs_shape)), None

    def cell(self, memory, rnn_input):
        memory = 0.9 * memory + rnn_input
        return memory, memory

    def heads(self, skip, rnn_output):
        return Outputs(self.value(rnn_output)[..., 0], self.policy(rnn_output), features=rnn_output)


class WideValue(Leaky):
    def heads(self, skip, rnn_output):
        return Outputs(self.value(rnn_output), self.policy(rnn_output))


class Headless(Network):
    pass


class Unsized(nn.Module):
    width: int


FAULTS = {
    "no_features": lambda x: x.sum(axis=-1),
    "unflattened": lambda x: x[..., None],
    "flat_batch": lambda x: x.reshape(1, -1),
    "transposed": lambda x: x.T,
    "square": lambda x: x @ x.T,
    "mixing": lambda x: x - x.mean(axis=0),
    "pair": lambda x: (x, x),
    "batch_norm": lambda x: nn.BatchNorm(use_running_average=False)(x),
    "dropout": lambda x: nn.Dropout(0.5, deterministic=False)(x),
    "half": lambda x: nn.Dense(2, param_dtype=jnp.bfloat16)(x),
    "crash": lambda x: x.reshape(7, 7),
}


class Faulty(nn.Module):
    fault: str

    @nn.compact
    def __call__(self, obs):
        return FAULTS[self.fault](Plain()(obs))
