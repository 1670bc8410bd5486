"""Beliefs about a hidden hand, against an enumeration of all deals."""

import jax
import numpy as np
import pytest

from envs.hanabi import Hanabi
from envs.hanabi.play.match import Match
from jaxmarl_coop import UserError
from jaxmarl_coop.env.unseen import fits
from jaxmarl_coop.networks.belief import LstmBelief
from jaxmarl_coop.networks.belief_model import BeliefModel
from jaxmarl_coop.search import (
    SearchConfig,
    exact_belief,
    exact_table,
    learned_belief,
    particle_belief,
)
from jaxmarl_coop.search.beliefs import no_particles
from jaxmarl_coop.search.record import unseen_at
from jaxmarl_coop.search.replay import log_likelihood
from tests.envs.hanabi.test_play import cautious_game

from .support import CONFIG, EXACT, blueprint_of, played, possible_decks, records_of, shares

pytestmark, long = pytest.mark.slow, pytest.mark.long
KEY = jax.random.key(0)


def distance(blueprint, record, config, particles):
    """The total variation from the exact table."""
    return np.abs(shares(particles.items) - exact_table(blueprint, record, config)[1]).sum() / 2


@pytest.mark.parametrize("table", [(2, True), pytest.param((3, False), marks=long)])
def test_the_exact_table_equals_an_enumeration_of_all_deals(table):
    blueprint, informative = blueprint_of(*table), 0
    for seed in range(6):
        match = played(blueprint, seed)
        for record in records_of(blueprint, match):
            decks, own = possible_decks(blueprint, match, int(record.time))
            chances = np.asarray(exact_table(blueprint, record, SearchConfig(**EXACT))[1])
            np.testing.assert_allclose(chances, shares(decks[:, own]), atol=1e-6)
            assert chances[np.array(match.record.deck)[own] @ [6, 1]] > 0.01, "the true hand"
            by_rules = exact_table(blueprint, record, SearchConfig(floor=1))[1]
            informative += np.abs(chances - by_rules).sum() > 0.2
    assert informative > 6, "the partners' moves must tell more than the rules do"


def filtered_distances(count, sweeps, carried, floor):
    blueprint, found = blueprint_of(), []
    config = SearchConfig(particles=count, sweeps=sweeps, softness=0, floor=floor)
    for seed in range(4):
        records = records_of(blueprint, played(blueprint, seed))
        particles = first = no_particles(blueprint, records[0], config)
        for turn, record in enumerate(records):
            key = jax.random.key(100 * seed + turn)
            particles = particle_belief(
                blueprint, record, config, particles if carried else first, key
            )
            found.append(distance(blueprint, record, config, particles))
    return np.array(found)


@pytest.mark.parametrize(
    ("carried", "sweeps", "floor"),
    [(False, 0, 0), (True, 0, 0), pytest.param(True, 3, 0.05, marks=long)],
)
def test_particles_approach_the_exact_belief_as_they_grow(carried, sweeps, floor):
    few, many = (filtered_distances(count, sweeps, carried, floor) for count in (32, 4096))
    assert many.mean() < min(0.025, few.mean() / 3)
    assert np.quantile(many, 0.8) < 0.05


def test_sweeps_alone_lead_from_one_guess_to_the_exact_belief():
    blueprint = blueprint_of()
    config = SearchConfig(particles=4096, sweeps=25, softness=0, floor=0.3)
    records = records_of(blueprint, played(blueprint, 0))
    for record in records[2], records[-1]:  # At the end only a swap can change a hand.
        first = exact_belief(
            blueprint, record, config, no_particles(blueprint, record, config), KEY
        )
        alike = first._replace(items=first.items.at[:].set(first.items[0]))
        particles = particle_belief(blueprint, record, config, alike, KEY)
        assert distance(blueprint, record, config, particles) < 0.04


def test_every_belief_gives_a_guess_the_same_partner_memory():
    blueprint, compared = blueprint_of(), 0
    records = records_of(blueprint, played(blueprint, 1))
    particles = first = no_particles(blueprint, records[0], CONFIG)
    for record in records:
        particles = particle_belief(blueprint, record, CONFIG, particles, KEY)
        replayed = jax.device_get(exact_belief(blueprint, record, CONFIG, first, KEY))
        wanted = dict(zip(map(tuple, replayed.items), replayed.now.memories, strict=True))
        for items, memory in zip(
            *jax.device_get((particles.items, particles.now.memories)), strict=True
        ):
            if tuple(items) in wanted:
                compared += 1
                np.testing.assert_allclose(memory, wanted[tuple(items)], atol=1e-5)
    assert compared > 16 * len(records)


def test_a_belief_never_comes_up_empty_beside_another_policy():
    blueprint, config = blueprint_of(), SearchConfig(particles=32, **EXACT)
    records = records_of(blueprint, Match(cautious_game(blueprint.env, 0), [blueprint.policy]))
    particles = no_particles(blueprint, records[0], config)
    for record in records:
        particles = particle_belief(blueprint, record, config, particles, KEY)
        assert particles.usable
        assert fits(unseen_at(blueprint, record, record.time), particles.items).all()
    assert particles.now.log_likelihood.max() < -60, "no hand explains those moves"


@pytest.mark.parametrize(
    ("gap", "doubt", "wanted"),
    [(0, 0.3, 1), (0.5, 0, np.exp(-1)), (9, 0, 0.001), (9, 1, np.exp(-3)), (1, 0.5, 0.251607)],
)
def test_the_likelihood_of_a_move(gap, doubt, wanted):
    found = log_likelihood(np.float32(gap), doubt, SearchConfig(softness=0.5, floor=0.001))
    assert np.exp(found) == pytest.approx(wanted, rel=1e-4)


def untrained_belief(env, grounded):
    sizes = {"inputs": env.observation_spec.shape[0], "width": 8, "layers": 1, "actions": 8}
    network = LstmBelief(**sizes, unseen_shape=(env.slots, env.max_score), grounded=grounded)
    like = jax.eval_shape(network.init_params, KEY)
    return BeliefModel(jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), like), network, env)


def test_a_learned_belief_gives_its_models_guesses():
    blueprint, config = blueprint_of(), SearchConfig(particles=4096, floor=1)
    record = records_of(blueprint, played(blueprint, 0))[3]
    first = no_particles(blueprint, record, config)
    belief = learned_belief(untrained_belief(blueprint.env, grounded=True))
    particles = belief(blueprint, record, config, first, KEY)
    assert particles.usable
    assert distance(blueprint, record, config, particles) < 0.04  # It starts as the grounded one.

    with pytest.raises(UserError, match="cannot serve"):
        learned_belief(untrained_belief(Hanabi(), True))(blueprint, record, config, first, KEY)


def test_a_learned_belief_drops_guesses_that_break_the_rules():
    blueprint = blueprint_of()
    belief, usable = learned_belief(untrained_belief(blueprint.env, grounded=False)), set()
    for record in records_of(blueprint, played(blueprint, 0)):
        first = no_particles(blueprint, record, CONFIG)
        particles = belief(blueprint, record, CONFIG, first, KEY)
        usable.add(bool(particles.usable))
        fitting = fits(unseen_at(blueprint, record, record.time), particles.items)
        assert fitting.all() or not particles.usable
    assert usable == {True, False}
