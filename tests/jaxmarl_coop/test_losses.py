import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_coop import losses

LEGAL = jnp.array([True, False, True, True])


def test_dueling_divides_by_all_actions_and_ignores_illegal_advantages():
    q = losses.dueling_q(jnp.array(1.0), jnp.array([2.0, 1e6, 4.0, -2.0]), LEGAL)
    np.testing.assert_allclose(q, [2, 0, 4, -2])


def test_argmax_takes_the_lowest_legal_action_on_a_tie():
    assert losses.legal_argmax(jnp.array([0.0, 1e6, 3.0, 3.0]), LEGAL) == 2


def test_double_q_chooses_online_and_values_with_the_target():
    online, target = jnp.array([1.0, 1e6, 3.0, 2.0]), jnp.array([9.0, 1e6, 5.0, 7.0])
    assert losses.double_q_value(online, target, LEGAL) == 5


def test_boltzmann_value_is_an_expectation_over_legal_actions():
    online = jnp.array([0.0, 1e6, 0.5 * np.log(3), 0.5 * np.log(4)])
    value = losses.boltzmann_value(online, jnp.array([8.0, 1e6, 16, 2]), LEGAL, jnp.array(0.5))
    np.testing.assert_allclose(value, (8 + 3 * 16 + 4 * 2) / 8, rtol=1e-5)


def test_projection_splits_mass_between_the_nearest_atoms():
    """A 2-step reward of 5, with all mass on the atom at 30 of 51 from 0 to 1,500."""
    values = 5 + 0.99**2 * jnp.linspace(0, 1500, 51)
    masses = losses.project_distribution(jnp.eye(51)[1], values, 0, 1500)
    np.testing.assert_allclose(masses, [0, 0.853233, 0.146767] + [0] * 48, atol=1e-6)


def test_projection_keeps_mass_that_falls_on_an_atom_or_off_the_support():
    masses, values = jnp.array([0.2, 0.3, 0.5]), jnp.array([-7.0, 0.0, 9.0])
    np.testing.assert_allclose(losses.project_distribution(masses, values, -1, 1), masses)


def test_the_surrogate_clips_only_where_that_lowers_the_objective():
    ratio, advantage = jnp.array([1.5, 1.5, 0.5, 0.5, 1.05]), jnp.array([2.0, -2, 2, -2, 2])
    loss = losses.clipped_surrogate(ratio, advantage, 0.1)
    np.testing.assert_allclose(loss, [-2.2, 3, -1, 1.8, -2.1], rtol=1e-6)


@pytest.mark.parametrize(("clip", "expected"), [(1, [16, 49, 20.25]), (0, [1, 49, 20.25])])
def test_value_clipping_takes_the_larger_error(clip, expected):
    value, old, target = jnp.array([4.0, -2, 0.5]), jnp.zeros(3), jnp.full(3, 5.0)
    np.testing.assert_allclose(losses.clipped_value_loss(value, old, target, clip), expected)


def test_the_kl_penalty_adapts_outside_its_band():
    factor = losses.kl_weight_factor(jnp.array([0.0049, 0.0051, 0.0199, 0.0201]), 0.01)
    np.testing.assert_array_equal(factor, [0.5, 1, 1, 1.5])


def test_cross_entropy_averages_over_held_slots():
    logits = jnp.log(jnp.array([[0.5, 0.25, 0.25], [0.1, 0.1, 0.8], [0.2, 0.4, 0.4]]))
    loss = losses.slot_cross_entropy(logits, jnp.array([0, 2, -1]))
    np.testing.assert_allclose(loss, -np.log(0.5 * 0.8) / 2, rtol=1e-5)
    assert losses.slot_cross_entropy(logits, jnp.full(3, -1)) == 0


def test_priority_mixes_the_largest_and_the_mean_error_of_valid_steps():
    errors, valid = jnp.array([1.0, -4.0, 1.0, 99.0]), jnp.array([True, True, True, False])
    np.testing.assert_allclose(losses.sequence_priority(errors, valid, 0.9), 3.8, rtol=1e-6)
    assert losses.sequence_priority(errors, jnp.zeros(4, bool), 0.9) == 0
