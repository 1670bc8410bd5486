"""JaxMARL itself, and a game written against its interface."""

import jax
import jax.numpy as jnp

from jaxmarl_coop._extras import import_jaxmarl

jaxmarl = import_jaxmarl("the tests")
KEY = jax.random.key(0)


class Relay(jaxmarl.environments.MultiAgentEnv):
    """Both agents finish by choosing 1 together. That pays 1, and shaped rewards of 2 and 3."""

    def __init__(self, max_steps=3):
        super().__init__(2)
        self.max_steps = max_steps
        self.action_spaces = dict.fromkeys(self.agents, jaxmarl.environments.spaces.Discrete(2))

    def reset(self, key):
        state = jaxmarl.environments.State(done=jnp.bool_(False), step=jnp.int32(0))
        return self.get_obs(state), state

    def get_obs(self, state):
        return dict.fromkeys(self.agents, jnp.ones(2)) | {"world_state": state.step + jnp.arange(3)}

    def step_env(self, key, state, actions):
        finished, step = (actions["agent_0"] & actions["agent_1"]) == 1, state.step + 1
        state = state.replace(done=finished | (step >= self.max_steps), step=step)
        rewards = dict.fromkeys(self.agents, jnp.float32(finished))
        dones = dict.fromkeys([*self.agents, "__all__"], state.done)
        shaped = {"agent_0": 2 * finished, "agent_1": 3 * finished}
        return self.get_obs(state), state, rewards, dones, {"shaped_reward": shaped}


relay = Relay()
