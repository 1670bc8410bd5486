"""Decisions and whole games of a search."""

import dataclasses
import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl_coop
from envs.cat_or_dog import CatOrDog
from envs.hanabi import Hanabi
from envs.hanabi.play.match import Match
from envs.tiny_hanabi import TinyHanabi
from jaxmarl_coop import Policy, UserError
from jaxmarl_coop.capabilities import Redraws
from jaxmarl_coop.cli import main
from jaxmarl_coop.search import SearchConfig, evaluate_search, make_blueprint, search
from tests.helpers import assert_same

from .support import CONFIG, SIZES, blueprint_of, played, possible_decks, records_of

slow = pytest.mark.slow
KEY = jax.random.key(0)


@slow
def test_the_true_hand_and_deck_behind_a_record_never_change_the_move():
    blueprint, other_hands, departures = blueprint_of(), 0, 0
    for seed in range(4):
        match = played(blueprint, seed)
        for turn, record in enumerate(records_of(blueprint, match)):
            decision = search(blueprint, record, KEY, config=CONFIG)
            departures += decision.action != record.choice
            decks, own = possible_decks(blueprint, match, time := int(record.time))
            moves = [*match.referee.moves[:time], blueprint.env.slots]
            twin = Match(
                match.record._replace(deck=decks[-1].tolist(), moves=moves), [blueprint.policy]
            )
            other_hands += (decks[-1, own] != decks[0, own]).any()
            assert_same(again := records_of(blueprint, twin)[turn], record)
            assert_same(search(blueprint, again, KEY, config=CONFIG), decision)
    assert other_hands > 10
    assert departures > 3


@slow
@pytest.mark.parametrize("table", [(2, True), pytest.param((3, False), marks=pytest.mark.long)])
def test_a_record_holds_the_blueprints_own_choice(table):
    match = played(blueprint := blueprint_of(*table), 5)
    choices = [int(record.choice) for record in records_of(blueprint, match, 1)]
    assert choices == match.referee.moves[1 :: table[0]]


@slow
def test_search_compiles_and_vmaps_over_games():
    blueprint = blueprint_of()
    records = [records_of(blueprint, played(blueprint, seed))[seed] for seed in range(3)]
    decide = functools.partial(search, blueprint, key=KEY, config=CONFIG)
    together = jax.jit(jax.vmap(decide))(jax.tree.map(lambda *x: jnp.stack(x), *records))
    for game, alone in enumerate(map(decide, records)):
        assert together.action[game] == alone.action
        np.testing.assert_allclose(
            together.comparison.gains[game], alone.comparison.gains, atol=1e-4
        )


@slow
def test_an_endless_threshold_plays_the_blueprints_games():
    blueprint, config = blueprint_of(), dataclasses.replace(CONFIG, threshold=1e9)
    result = evaluate_search(blueprint.env, blueprint.policy, KEY, 20, config, seats=[0, 1])
    assert (result.gain, result.gain_error, result.departures) == (0, 0, 0)
    assert result.searched.score == result.blueprint_score > 0


@slow
@pytest.mark.long
def test_search_gains_and_the_audit_agrees():
    blueprint = blueprint_of()
    result = evaluate_search(blueprint.env, blueprint.policy, KEY, 150, CONFIG, audit=32, devices=2)
    assert result.gain > 4 * result.gain_error
    assert result.gain == pytest.approx(result.searched.score - result.blueprint_score)
    assert result.audited_gain == pytest.approx(result.gain, abs=3 * result.gain_error)


@dataclasses.dataclass(frozen=True)
class Signaller(Policy):
    """In Tiny Hanabi seat 0 tells its card, and seat 1 takes no notice and always plays 1."""

    env: TinyHanabi

    def act(self, key, memory, obs, legal, acting, seat):
        return memory, jnp.where(acting, jnp.where(seat == 0, 2 * obs[0], 1), 3).astype(int)


@dataclasses.dataclass(frozen=True)
class Lamp(Policy):
    """Alice turns the light on for the cat and off for the dog, and Bob bails out."""

    env: CatOrDog

    def act(self, key, memory, obs, legal, acting, seat):
        return memory, jnp.where(acting, jnp.where(seat == 0, obs[1], 3), 6).astype(int)


@slow
@pytest.mark.parametrize(
    ("policy", "plain"), [(Signaller(TinyHanabi()), 0), (Lamp(CatOrDog()), 0.5)]
)
def test_a_searcher_reads_its_partners_code_in_other_games(policy, plain):
    result = evaluate_search(policy.env, policy, KEY, 16, SearchConfig(particles=32), seats=[1])
    assert (result.blueprint_score, result.searched.score, result.departures) == (plain, 10, 1)


@slow
def test_the_fitted_value_predicts_the_points_to_come():
    blueprint = blueprint_of()
    fitted = make_blueprint(blueprint.env, blueprint.policy)
    errors, naive = [], []
    for seed in range(60):
        match, before = played(fitted, seed), None
        memories = fitted.init_memories(2)
        for turn in match.turns[:-1]:
            memories, opinion = _take_turn(fitted, turn.state, memories)
            both = np.stack([opinion.features, opinion.features if before is None else before])
            to_come = match.referee.score - int(turn.state.stacks).bit_count()
            errors.append(np.sum(np.asarray(fitted.readout) * both) - to_come)
            naive.append(to_come)
            before = opinion.features
    assert abs(np.mean(errors)) < 0.3 * np.std(naive)
    assert np.mean(np.square(errors)) < 0.9 * np.var(naive)


_take_turn = jax.jit(
    lambda blueprint, state, memories: blueprint.take_turn(state, jnp.arange(2), memories)
)


@dataclasses.dataclass(frozen=True)
class Untracked(Hanabi):
    moved_unseen = Redraws.moved_unseen


@slow
def test_a_game_that_does_not_say_how_its_items_move_is_refused():
    with pytest.raises(UserError, match="moved_unseen"):
        make_blueprint(Untracked(**SIZES), blueprint_of().policy)


@slow
def test_eval_with_search(tmp_path, capsys):
    jaxmarl_coop.save_policy(blueprint_of().policy, file := tmp_path / "policy.safetensors")
    words = ["eval", str(file), "search=true", "games=6", "search.particles=32", "search.devices=1"]
    assert main([*words, "search.seats=all", "belief=exact", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["gain"] == pytest.approx(result["score"] - result["blueprint_score"])
    assert min(result[name] for name in ("gain_error", "departures", "seconds_per_game")) > 0
    assert (result["games"], result["search"]["seats"]) == (6, [0, 1])
    assert main([*words, "search.seats=1", "search.horizon=none"]) == 0
    assert "search gains" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("random env=two-step search=true", "a way to redraw what a seat cannot see"),
        ("random env=tiny-hanabi search=true", "moves at random"),
        ("hanabi-2p greedy=false search=true", "Add greedy=true"),
        ("random env=hanabi env.observation=seer search=true", "shows what is hidden"),
        ("rule-based random env=hanabi search=true", "one policy in all seats"),
        ("rule-based env=hanabi search=true search.seats=2", "from 0 to 1, not 2"),
        ("rule-based env=hanabi search=true search.seats=both", "all, a seat or a list"),
        ("rule-based env=hanabi search=true search.rollouts=0", "rollouts must be from 1"),
        ("rule-based env=hanabi search=true search.rolouts=9", "Did you mean 'search.rollouts'"),
        ("rule-based env=hanabi search=true belief=hanabi-2p", "holds a policy, not a belief"),
        ("rule-based env=hanabi search.rollouts=9", "needs search=true"),
        ("rule-based env=hanabi belief=exact", "needs search=true"),
    ],
)
def test_what_cannot_be_searched_is_refused_with_the_reason(words, reason, capsys):
    assert main(["eval", *words.split()]) == 2
    assert reason in capsys.readouterr().err
