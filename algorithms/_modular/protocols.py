"""The paper's two tests of a trained policy: a new partner, and a new task with old partners.

Both take the policies of several seeds, and run all of them at once.
"""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.capabilities import Conventional, require
from jaxmarl_coop.env import Env
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import rollout
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks.modular import joined
from jaxmarl_coop.policy import Policy, from_pytree

from ..core.pool import Pool
from .config import ModularConfig
from .learner import ModularLearner, ModularState
from .policies import for_partner, modular_network


class Adaptation(NamedTuple):
    """These are the scores before the first update with each new partner, and after every one."""

    steps: np.ndarray  # int[updates + 1]
    scores: np.ndarray  # float[seeds, partners, updates + 1]
    policies: list[list[NetworkPolicy]]  # [seeds][partners], at the end


class Transfer(NamedTuple):
    """These are the float[seeds] scores in the inverted task."""

    before: np.ndarray  # the trained policy, with its training partners
    retrained: np.ndarray  # the new task module, with the partners that it learned from
    zero_shot: np.ndarray  # that module joined to the untouched modules of the training partners
    policies: list[NetworkPolicy]  # the joined ones


def adapt(
    env: Env[Any],
    config: ModularConfig,
    policies: Sequence[NetworkPolicy],
    partners: Sequence[Policy],
    key: Array,
    games: int = 200,
    scratch: bool = False,
) -> Adaptation:
    """Train a copy of each policy with each partner alone, and score it on `games` games.

    The copy has one fresh partner module, unless all its partners shared one, and no regulariser.
    With `scratch` all its weights are fresh.
    """
    keeps_module, updates = config.one_module, config.adapt_updates
    config = dataclasses.replace(
        config,
        variant="no-main" if config.variant == "no-main" else "baseline",
        regularizer=0,
        games=config.adapt_games or config.games,
        epochs=config.adapt_epochs or config.epochs,
    )

    def run(learner: ModularLearner, params: Any, partner: Any, key: Array) -> tuple[Any, Array]:
        init_key, score_key = jax.random.split(key)
        state = learner.init(init_key, {"steps": updates * learner.steps_per_update})
        if not scratch:
            state = learner.with_params(
                state, params if keeps_module else joined(params, state.model.params)
            )
        others = learner.pool.with_partners(state.actors.partners, [from_pytree(partner)])
        state = state._replace(actors=state.actors._replace(partners=others))

        def update(state: ModularState, key: Array) -> tuple[ModularState, Array]:
            policy = learner.policy(state)
            return learner.update(state)[0], _score(learner, policy, partner, key, games)

        keys = jax.random.split(score_key, updates + 1)
        state, scores = jax.lax.scan(update, state, keys[:-1])
        last = _score(learner, policy := learner.policy(state), partner, keys[-1], games)
        return policy, jnp.append(scores, last)

    keys, results = jax.random.split(key, (len(policies), len(partners))), {}
    for members, stacked in Pool(partners, ()).groups():
        learner = ModularLearner(env, config, None, [partners[members[0]]])
        params = _stacked(learner, policies, 1 if keeps_module else None)
        every = jax.vmap(jax.vmap(functools.partial(run, learner), (None, 0, 0)), (0, None, 0))
        found = jax.device_get(jax.jit(every)(params, stacked, keys[:, np.array(members)]))
        for seed, (place, member) in itertools.product(range(len(policies)), enumerate(members)):
            results[seed, member] = jax.tree.map(lambda x, at=(seed, place): x[at], found)
    grid = [[results[seed, k] for k in range(len(partners))] for seed in range(len(policies))]
    return Adaptation(
        steps=np.arange(updates + 1) * learner.steps_per_update,
        scores=np.array([[scores for _, scores in row] for row in grid], float),
        policies=[[policy for policy, _ in row] for row in grid],
    )


def transfer(
    env: Env[Any],
    config: ModularConfig,
    policies: Sequence[NetworkPolicy],
    key: Array,
    games: int = 1000,
) -> Transfer:
    """Move the task module to the inverted task, without the training partners or their modules.

    New partner modules first learn the test partners, under the frozen task module. Then they are
    frozen, and the task module learns the inverted task with them.
    """
    game: Any = require(env, Conventional, "transfer")
    inverted, count = game.inverted_task(), len(game.hand_made())
    if config.partners not in ((), ("hand-made",)) or config.one_module:
        raise UserError("transfer needs a run with a module for each of the hand-made partners.")
    first, second = (
        ModularLearner(
            own, dataclasses.replace(config, freeze=frozen), None, own.hand_made(True)[:count]
        )
        for own, frozen in ((game, "task"), (inverted, "partners"))
    )

    def fit(learner: ModularLearner, start: Any, updates: int, key: Array) -> Any:
        state = learner.init(key, {"steps": updates * learner.steps_per_update})
        state = learner.with_params(state, start(state.model.params))
        return jax.lax.fori_loop(0, updates, lambda _, s: learner.update(s)[0], state)

    def score(policy: NetworkPolicy, partners: Sequence[Policy], key: Array) -> Array:
        def beside(number: Array, partner: Any, key: Array) -> Array:
            return _score(second, for_partner(policy, number), partner, key, games)

        ((_, stacked),) = Pool(partners, ()).groups()
        return jax.vmap(beside)(jnp.arange(count), stacked, jax.random.split(key, count)).mean()

    def run(trained: Any, key: Array) -> tuple[Array, Array, Array, NetworkPolicy]:
        keys, updates = jax.random.split(key, 5), config.transfer_updates
        state = fit(first, lambda fresh: joined(trained, fresh), updates[0], keys[0])
        moved = second.policy(fit(second, lambda _: state.model.params, updates[1], keys[1]))
        old = dataclasses.replace(moved, params=trained)
        rejoined = dataclasses.replace(moved, params=joined(moved.params, trained))
        return (
            score(old, inverted.hand_made(), keys[2]),
            score(moved, second.pool.partners, keys[3]),
            score(rejoined, inverted.hand_made(), keys[4]),
            rejoined,
        )

    given = _stacked(first, policies, count), jax.random.split(key, len(policies))
    before, retrained, zero_shot, ends = jax.device_get(jax.jit(jax.vmap(run))(*given))
    each = [jax.tree.map(lambda x, i=i: x[i], ends) for i in range(len(policies))]
    return Transfer(before, retrained, zero_shot, each)


def _score(learner: ModularLearner, policy: Policy, partner: Any, key: Array, games: int) -> Array:
    """Return the mean score over fresh games, shared evenly among the learner's seats."""
    seats, means = learner.pool.seats, []
    for seat, own in zip(seats, jax.random.split(key, len(seats)), strict=True):
        seating = [policy if place == seat else from_pytree(partner) for place in range(2)]
        play = jax.vmap(functools.partial(rollout, learner.env.standard(), seating))
        means.append(play(jax.random.split(own, -(-games // len(seats)))).score.mean())
    return jnp.mean(jnp.stack(means))


def _stacked(
    learner: ModularLearner, policies: Sequence[NetworkPolicy], modules: int | None
) -> Any:
    """Stack the policies' parameters, if they fit the learner and have so many `modules`."""
    for network in map(modular_network, policies):
        if network != learner.spec.network.clone(partners=modules or network.partners):
            raise UserError(
                "these settings and this game describe another network than the trained one: "
                "width, latent_width, variant and the game's sizes cannot change."
            )
    return jax.tree.map(lambda *x: np.stack(x), *(policy.params for policy in policies))
