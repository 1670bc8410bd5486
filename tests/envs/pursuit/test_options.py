import dataclasses

import numpy as np
import pytest

from envs.pursuit import Pursuit
from jaxmarl_coop import UserError, make

from .support import LEFT, STAY, compiled, step

BASE = {"width": 6, "height": 5, "n_pursuers": 3, "n_evaders": 3, "obs_range": 3}
# (the options of both games, the change)
CHANGES = {
    "variant": ({}, "pettingzoo"),
    "width": ({}, 7),
    "height": ({}, 6),
    "n_pursuers": ({}, 2),
    "n_evaders": ({}, 2),
    "obs_range": ({}, 5),
    "surround": ({}, False),
    "n_catch": ({"surround": False}, 1),
    "tag_reward": ({}, 0.5),
    "catch_reward": ({}, 1),
    "urgency_reward": ({}, -1),
    "shared_reward": ({}, True),
    "max_steps": ({}, 1),
    "stale_cells": ({}, False),
}


def played(**options):
    """What the first two pursuers are paid and see as they shut a corner, and the far edges."""
    env = Pursuit(**BASE | options)
    pursuers, evaders = [(1, 0), (1, 1), (5, 4)], [(0, 0), (0, 1), (1, 1)]
    draws = {"pursuers": pursuers[: env.n_pursuers], "evaders": evaders[: env.n_evaders]}
    state = compiled(env)[0]({name: np.array(cells) for name, cells in draws.items()})
    state, outcome = step(env, state, [STAY, LEFT, STAY][: env.n_pursuers])
    obs = np.asarray(env.observe(state))
    return outcome.reward[:2].tolist(), bool(outcome.done), obs[1].tolist(), obs[-1].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("name", [field.name for field in dataclasses.fields(Pursuit)])
def test_every_option_changes_the_outcome(name):
    both, value = CHANGES[name]
    assert played(**both) != played(**both, **{name: value})


def test_defaults_follow_the_variant_unless_they_are_given():
    def following(env):
        return env.urgency_reward, env.shared_reward, env.max_steps, env.stale_cells

    assert following(make("pursuit")) == (0, False, 501, True)
    assert following(make("pursuit", variant="PettingZoo")) == (-0.1, True, 500, False)
    given = {"urgency_reward": "0", "shared_reward": "false", "max_steps": "9", "stale_cells": "on"}
    assert following(make("pursuit", variant="pettingzoo", **given)) == (0, False, 9, True)
    assert hash(Pursuit(max_steps=501)) == hash(Pursuit())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variant": "petingzoo"}, "Did you mean 'pettingzoo'"),
        ({"width": 1}, "width must be from 2 to 64"),
        ({"height": 65}, "height must be from 2 to 64"),
        ({"n_pursuers": 0}, "n_pursuers must be from 1 to 254"),
        ({"n_evaders": 255}, "n_evaders must be from 1 to 254"),
        ({"obs_range": 6}, "obs_range must be odd"),
        ({"max_steps": 0}, "max_steps must be from 1"),
        ({"catch_reward": "nan"}, "catch_reward must be a number"),
        ({"surround": False, "n_catch": 9}, "nothing could be caught"),
        ({"variant": "pettingzoo", "n_evaders": 40}, "n_evaders=40 may not fit.* only 39"),
        ({"variant": "pettingzoo", "width": 4, "height": 4}, "n_pursuers=8 may not fit"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        make("pursuit", **options)
