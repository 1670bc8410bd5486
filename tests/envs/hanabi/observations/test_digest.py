"""The digest against the same facts worked out card by card in plain Python."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs.hanabi import Hanabi
from envs.hanabi.observations import views
from envs.hanabi.observations.layout import layout_of
from envs.hanabi.options import View
from jaxmarl_coop import RandomPolicy, UserError, rollout

GAMES = [
    Hanabi(max_life_tokens=30),
    Hanabi(players=4, colors=3, ranks=4, hand_size=3, max_life_tokens=30),
]


def one_hot(index, size):
    return [i == index for i in range(size)]


def by_hand(env, canonical):
    """From nothing but the canonical bits of one seat."""
    bits = {
        k: canonical[at].astype(int) for k, at in layout_of(env, View("canonical")).flat.items()
    }
    size, ranks = env.slots, env.ranks
    cards = [tuple(*np.argwhere(card)) if card.any() else None for card in bits["cards"]]
    possible = [set(map(tuple, np.argwhere(slot))) for slot in bits["possible"]]
    height = [int(np.argmax([1 - top.any(), *top])) for top in bits["stacks"][0]]
    starts = np.cumsum([0, *env.copies])
    left = {
        (c, r): env.copies[r]
        - bits["pile"][0, c, starts[r] : starts[r + 1]].sum()
        - (r < height[c])
        for c in range(env.colors)
        for r in range(ranks)
    }
    lost = {(c, r) for c, r in left if any(not left[c, low] for low in range(height[c], r + 1))}
    dead = lost | {(c, r) for c, r in left if r < height[c]}
    playable = {(c, r) for c, r in left if r == height[c]}
    soon = {(c, r) for c, r in left if r == height[c] + 1} - dead
    critical = {card for card, copies in left.items() if copies == 1} - dead
    sets, out = (playable, soon, dead, critical), []

    for axis, count in enumerate((env.colors, ranks)):
        for target in range(env.players - 1):
            hand, known = cards[target * size :][:size], possible[(target + 1) * size :][:size]
            for named in range(count):
                hit = [card is not None and card[axis] == named for card in hand]
                after = [
                    {x for x in own if (x[axis] == named) == h}
                    for own, h in zip(known, hit, strict=True)
                ]
                out += hit
                for kind in (playable, critical):
                    out += [h and card in kind for h, card in zip(hit, hand, strict=True)]
                out += [h and new != old for h, new, old in zip(hit, after, known, strict=True)]
                out += [bool(new) and new <= playable for new in after]
                out += [*one_hot(named if axis else height[named], ranks), not axis]
                out += one_hot(target - 1, env.players - 2)
    for slot, own in enumerate(possible):
        colours = {c for c, _ in own}
        out += [any(r == rank for _, r in own) for rank in range(ranks)]
        out += one_hot(height[min(colours)] if len(colours) == 1 else -1, ranks)
        out += [bits["hinted_colour"][slot].any(), bits["hinted_rank"][slot].any()]
    for card in cards:
        out += one_hot(card[1] if card else -1, ranks) + [card in kind for kind in sets]
        out.append(card is not None and cards.count(card) > 1)

    for name in ("actor", "target", "kind", "touched", "slot"):
        out += list(bits[f"last_{name}"].ravel())
    gone = tuple(*np.argwhere(bits["last_card"][0])) if bits["last_card"].any() else None
    colour = (
        gone[0] if gone else bits["last_colour"].argmax() if bits["last_colour"].any() else None
    )
    out += one_hot(gone[1], ranks) if gone else list(bits["last_rank"].ravel())
    out += one_hot(-1 if colour is None else height[colour], ranks)
    out += [*bits["last_result"].ravel(), gone in critical, left.get(gone) == 0]
    deck = bits["deck"].sum()
    out += [*bits["tokens"].ravel(), *bits["lives"].ravel(), *(np.arange(8) < deck)]
    out += list(bits["short_hands"].ravel())

    def chances(own, copies, kinds):
        return [
            sum(copies[x] for x in own & kind) / max(sum(map(copies.get, own)), 1) for kind in kinds
        ]

    unseen = {card: copies - cards.count(card) for card, copies in left.items()}
    for own in possible:
        out += chances(own, left, sets)
    for own in possible[:size]:
        out += chances(own, unseen, (playable, set(cards), dead, critical))
    out += [np.mean(np.array(height) > min(rank, ranks - 1)) for rank in range(5)]
    return [*out, sum(height) / env.max_score, min(len(lost) / ranks, 1), deck / env.undealt]


@pytest.mark.parametrize("env", GAMES, ids=["standard", "odd"])
def test_the_digest_is_what_the_seat_can_work_out_and_the_engine_s_bits_give_it_too(env):
    def seen(state):
        canonical = env.observe(state)
        again = jax.vmap(lambda bits: views.from_engine(env, bits, View("digest")))(canonical)
        return canonical, env.observe(state, "digest"), again

    def play(key):
        game = rollout(env, RandomPolicy(env), key)
        return jax.vmap(seen)(game.states), game.live

    arrays, live = jax.jit(jax.vmap(play))(jax.random.split(jax.random.key(0), 4))
    canonical, digest, again = (np.concatenate(np.asarray(x)[live]) for x in arrays)
    np.testing.assert_array_equal(again, digest)
    np.testing.assert_allclose(digest, [by_hand(env, bits) for bits in canonical], atol=0.51 / 255)
    assert np.mean(digest.std(axis=0) > 0) > 0.7  # The games reach most of what it can show.


def test_its_rows_are_the_hints_and_it_has_no_public_part():
    env = Hanabi(players=3)
    groups = env.feature_groups("digest+odds")
    assert (groups.view, groups.rows, groups.row_size) == ("digest", 20, 32)
    assert groups.row_actions == tuple((action,) for action in range(10, 30))
    state = jax.eval_shape(env.reset, jax.random.key(0))
    for view in ("digest", "digest+sad", "digest+hide_action"):
        shape = jax.eval_shape(lambda state, view=view: env.observe(state, view), state)
        assert (shape.shape[1:], shape.dtype) == (env.view_spec(view).shape, jnp.float32)
    with pytest.raises(UserError, match="no public part"):
        env.public_start("digest")
