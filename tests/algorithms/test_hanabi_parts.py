"""The memory for each slot, and the privileged value."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms import ppo, pqn, r2d2
from algorithms.core.privileged import correction
from envs.hanabi.observations import views
from envs.hanabi.options import View
from jaxmarl_coop import RandomPolicy, UserError, load_policy, make, rollout, save_policy
from jaxmarl_coop.env.bits import pack_bits
from jaxmarl_coop.networks.equivariant import Equivariant
from tests.helpers import assert_same, raw

KEY = jax.random.key(0)
PARTS = {"net": "equivariant", "width": 8, "row_width": 4, "memory_width": 3, "games": 4}
PARTS |= {"slot_width": 2, "privileged_width": 16, "rollout_length": 6}


def played(env):
    """The states of one game of random moves, with lives enough to empty the deck."""
    game = raw(jax.jit(lambda: rollout(env, RandomPolicy(env), KEY))())
    return jax.tree.map(lambda x: x[game.live], (game.states, game.actions))


def long_game(players):
    return make("hanabi", players=players, max_life_tokens=99, observation="digest+slots")


@pytest.mark.parametrize("players", [2, 3, 5])
def test_a_slots_memory_stays_with_its_card(players):
    """Each seat writes the turn on which it first saw a card, and the card is followed by hand."""
    env = long_game(players)
    (states, actions), layout = played(env), env.slot_layout()
    sizes = {"width": 1, "row_size": 1, "row_actions": ((),), "row_width": 1, "memory_width": 0}
    network = Equivariant(**sizes, slot_width=1, slot_layout=layout[1:], actions=1)
    step = jax.jit(lambda *given: network.apply({}, *given, method="cell")[0])
    obs = np.asarray(jax.jit(jax.vmap(env.observe))(states))
    flags = obs[..., layout.start : layout.start + players * env.slots + 1]
    hands = [[0] * env.slots for _ in range(players)]  # 0 until seat 1 has had a turn beside it
    memory = np.zeros(players * env.slots, "f")
    assert (states.cards_left[-1], flags[:, :, -1].sum()) == (0, len(obs))
    for time, mover in enumerate(states.mover):
        assert mover == 1 or not flags[time, 1].any()
        if mover == 1:
            nothing = np.zeros_like(memory)
            memory = np.array(step(memory, np.concatenate([nothing, nothing, flags[time, 1, :-1]])))
            assert memory.tolist() == np.roll(hands, -1, axis=0).ravel().tolist()
            memory = np.arange(1, len(memory) + 1, dtype="f") + 100 * time
            hands = np.roll(memory.reshape(players, -1), 1, axis=0).tolist()
        if (action := actions[time, mover]) < env.first_colour_hint:
            del hands[mover][action % env.slots]
            hands[mover].append(0)


@pytest.mark.parametrize("players", [2, 4])
def test_the_engines_bits_give_the_same_view(players):
    env = long_game(players)
    states, view = played(env)[0], View.parse("digest+slots")

    def follow(released, state):
        bits = env.observe(state, "canonical")[1]
        released = views.released_after(env, bits, released)
        theirs = views.from_engine(env, bits, view, released, state.mover == 1)
        return released, (theirs, env.observe(state)[1])

    start = jnp.zeros(players, jnp.uint32)
    np.testing.assert_array_equal(*jax.jit(lambda: jax.lax.scan(follow, start, states)[1])())


def test_privileged_features_describe_the_own_cards():
    env = make("hanabi")
    hands = np.array([[0, 1, 5, 24, 7], [0, 6, 11, 16, 21]])
    state = env.reset_with({"hands": hands, "start_player": 0})
    cards = np.asarray(jax.jit(env.privileged)(state, 0), int).reshape(5, 10)
    np.testing.assert_array_equal(cards[:, :5], np.eye(5)[hands[0] % 5])
    # Playable, playable after one more, dead, the last copy, and held twice.
    wanted = [[1, 0, 0, 0, 1], [0, 1, 0, 0, 0], [1, 0, 0, 0, 0], [0, 0, 0, 1, 0], [0, 0, 0, 0, 0]]
    np.testing.assert_array_equal(cards[:, 5:], wanted)


@pytest.mark.slow
@pytest.mark.parametrize("module", [ppo, r2d2, pqn])
def test_the_value_sees_the_own_cards_and_no_action_can(module, tmp_path):
    env = make("hanabi", observation="digest")
    more = {"warmup": 0, "batch_size": 4, "capacity": 16} if module is r2d2 else {}
    learner = module.build(env, module.Config(**PARTS, **more))
    second = "critic" if module is ppo else "mixer"
    start = jax.jit(learner.init)(KEY)
    state, _ = jax.jit(learner.update)(start)
    before, after = (jax.tree.leaves(getattr(x, second).params) for x in (start, state))
    assert not any(map(np.array_equal, before, after)), "the correction learns"

    save_policy(learner.policy(state), tmp_path / "policy")
    policy = load_policy(tmp_path / "policy")
    assert_same(policy.params, state.model.params)

    @jax.jit
    def judge(own):
        game = env.reset_with({"hands": jnp.stack([own, 5 * jnp.arange(5) + 1]), "start_player": 0})
        obs = env.observe(game, policy.view)[0]
        outputs = policy.network.apply(policy.params, policy.init_memory(), obs)[1]
        context = state.actors.observation._replace(
            seat=jnp.zeros((1, 1, 1), int),
            extras={"privileged": pack_bits(env.privileged(game, 0))[None, None, None]},
        )
        batched = jax.tree.map(lambda x: x[None, None, None], outputs)
        return outputs, correction(learner.spec, getattr(state, second).params, batched, context)

    (ones, value), (fives, other_value) = (judge(5 * np.arange(5) + rank) for rank in (0, 4))
    assert_same(ones, fives)
    assert value != other_value


@pytest.mark.parametrize(
    ("game", "keys", "message"),
    [
        ("pursuit", {"slot_width": 2}, "slots that a memory can follow"),
        ("levers", {"net": "mlp", "privileged_width": 2}, "privileged features"),
        ("hanabi", {"slot_width": 2}, "needs a view that can show how slots move"),
        ("hanabi", {"privileged_width": 2, "critic": "central"}, "needs critic=local"),
    ],
)
def test_what_does_not_fit_is_refused(game, keys, message):
    with pytest.raises(UserError, match=message):
        ppo.build(make(game), dataclasses.replace(ppo.Config(net="equivariant"), **keys))
