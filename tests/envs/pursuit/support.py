import functools

import jax
import numpy as np

from envs.pursuit import Pursuit

VARIANTS = ["sisl", "pettingzoo"]
LEFT, RIGHT, DOWN, UP, STAY = range(5)


@functools.cache
def compiled(env):
    """`reset_with` and `step_with`, compiled once for all tests."""
    return jax.jit(env.reset_with), jax.jit(env.step_with)


def scene(pursuers, evaders, **options):
    """A game with just these pursuers and evaders, and its first state."""
    env = Pursuit(n_pursuers=len(pursuers), n_evaders=len(evaders), **options)
    return env, compiled(env)[0]({"pursuers": np.array(pursuers), "evaders": np.array(evaders)})


def step(env, state, actions=STAY, evader_actions=STAY):
    """One step, in which everyone stays unless told otherwise."""
    draws = {"evader_actions": np.full(env.n_evaders, evader_actions)}
    return compiled(env)[1](draws, state, np.full(env.n_pursuers, actions))
