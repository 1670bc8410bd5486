"""Recorded games: three formats, the forms that people save them in, and every fault by name."""

import gzip
import json

import jax
import numpy as np
import pytest

from envs.hanabi import Hanabi
from envs.hanabi.records import files as record_files
from envs.hanabi.records.referee import Referee
from jaxmarl_coop import UserError
from jaxmarl_coop.env.records import replay
from tests.envs.hanabi import support

ENV = Hanabi()


def ours(players=2):
    """A game of the reference engine, with its seats turned so that seat 0 begins."""
    trace, env = support.longest_trace(players), Hanabi(players=players)
    dealt = players * env.slots
    hands = np.roll(trace["deck"][:dealt], -trace["start_player"] * env.slots).tolist()
    deck = hands + trace["deck"][dealt:]
    rest = support.all_cards(env)
    for card in deck:
        rest.remove(card)
    return {"deck": deck + rest, "moves": list(trace["moves"])}


def live(version, players=2):
    """The same game as the site would write it. Version 4 has two other spellings."""
    env, game, actions = Hanabi(players=players), ours(players), []
    hands = np.arange(players * env.slots).reshape(players, -1).tolist()
    coming = iter(range(players * env.slots, 50))
    for turn, move in enumerate(game["moves"]):
        seat = turn % players
        if move < 2 * env.slots:
            card, plays = hands[seat].pop(move % env.slots), move >= env.slots
            hands[seat].append(next(coming, None))
            old = {"type": 0 if plays else 1, "target": card}
            new = {"type": "play" if plays else "discard", "order": card}
        else:
            rank, (places, value) = (
                divmod(move - 2 * env.slots, 5 * (players - 1))[0],
                divmod((move - 2 * env.slots) % (5 * (players - 1)), 5),
            )
            target, value = (seat + 1 + places) % players, value + rank
            old = {"type": 2 + rank, "target": target, "value": value}
            kind = "rank" if rank else "color"
            new = {"type": "clue", "receiverIndex": target, "clue": {"type": kind, kind: value}}
            if version == "4 by its description":
                new = {"type": "clue", "target": target, "clue": {"type": kind, "value": value}}
            elif version == "4 with two kinds of clue":
                named = "rank" if rank else "colorIndex"
                new = {"type": f"{kind}Clue", "target": target, named: value}
        actions.append(old if version == 3 else new)
    deck = [{"suitIndex": card // 5, "rank": card % 5 + 1} for card in game["deck"]]
    names = "players" if version == 3 else "playerNames"
    return {names: [f"a//{i}" for i in range(players)], "deck": deck, "actions": actions}


def dealt(seed, moves=12):
    """A game of its own deal: seat 0 names the rank of seat 1's oldest card, which is discarded."""
    deck = np.random.default_rng(seed).permutation(support.all_cards(ENV)).tolist()
    referee = Referee(ENV, deck)
    for _ in range(moves):
        oldest = deck[referee.hands[1][0]]
        referee.move(0 if referee.mover else ENV.hint_action(True, 0, oldest % 5))
    return {"deck": deck, "moves": referee.moves}


@pytest.fixture
def read(tmp_path):
    def read(content, env=ENV, skip=False):
        content = json.dumps(content) if isinstance(content, dict | list) else content
        file = tmp_path / "games.json"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return env.read_records([file], skip)

    return read


@pytest.mark.parametrize("players", [2, 3, 4, 5])
def test_every_format_gives_one_game(players, read):
    versions = 3, 4, "4 by its description", "4 with two kinds of clue"
    games = [ours(players), *(live(version, players) for version in versions)]
    records, _ = read(games, Hanabi(players=players))
    assert (records.games, records.repeats.tolist()) == (1, [4])
    assert records.actions[0, : records.length[0], 0].tolist() == ours(players)["moves"]


def test_a_record_replays_to_the_states_of_its_game(read):
    game = ours()
    record = read(game)[0].take(0)
    states, actions, alive = jax.device_get(support.compiled(replay, 0)(ENV, record))
    wanted, _ = support.replay(ENV, game["deck"], game["moves"])
    assert alive.sum() == len(game["moves"])
    assert actions[alive, 0].tolist() == game["moves"]
    for step in range(len(game["moves"])):
        support.assert_same(jax.tree.map(lambda x, step=step: x[step], states), wanted[step])


@pytest.mark.parametrize("players", [2, 3])
def test_the_referee_allows_what_the_game_allows(players):
    env, game = Hanabi(players=players), ours(players)
    states, _ = support.replay(env, game["deck"], game["moves"])
    for made, state in enumerate(states):
        legal = np.array(support.legal_actions(env, state))[made % players, :-1]
        score = float(support.metrics(env, state)["score"])
        for action, allowed in enumerate(legal):
            referee = Referee(env, game["deck"])
            for move in game["moves"][:made]:
                referee.move(move)
            assert referee.score == score
            if allowed:
                referee.move(action)
            else:
                with pytest.raises(UserError):
                    referee.move(action)


def lines(end="\n"):
    return json.dumps(ours()) + end + json.dumps(live(4)) + end


SAVED = {
    "byte-order mark": lambda: lines().encode("utf-8-sig"),
    "utf-16": lambda: lines("\r\n").encode("utf-16"),
    "blank rows": lambda: "\n \n" + lines("\n\n"),
    "old line ends": lambda: lines("\r"),
    "commas after lines": lambda: lines(",\n"),
    "gzip": lambda: gzip.compress(lines().encode()),
    "capitals": lambda: lines().upper(),
    "indented list": lambda: json.dumps([ours(), live(3)], indent=2),
    "comments": lambda: f"// two\n[{json.dumps(ours())}, /* and */\n{json.dumps(live(3))},]",
    "comment after the last comma": lambda: "[" + lines(", // /* one\n") + "]",
    "half an emoji": lambda: [live(3) | {"players": ["Al \ud83d", "Bo"], "notes": ["\ude00"]}] * 2,
    "floats": lambda: [{k: list(map(float, v)) for k, v in ours().items()}] * 2,
    "harmless options": lambda: [
        live(3) | {"options": {"variant": "No Variant", "timed": True, "oneLessCard": False}},
        live(4) | {"options": {"variantId": 0, "speedrun": True, "startingPlayer": 0}},
    ],
    "options that no move uses": lambda: (
        [live(3) | {"options": {"deckPlays": True, "emptyClues": True}, "id": 7, "notes": []}] * 2
    ),
    "ended by vote": lambda: (
        [with_actions(*live(3)["actions"], {"type": 5, "target": -1, "value": 10})] * 2
    ),
    "red without a suit": lambda: json.dumps([live(3)] * 2).replace('"suitIndex": 0, ', ""),
    "ended": lambda: [live(4) | {"actions": [*live(4)["actions"], {"type": "gameOver"}]}] * 2,
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it(form, read):
    support.assert_same(read(SAVED[form]())[0], read(lines())[0])


def with_moves(*moves):
    return ours() | {"moves": list(moves)}


def with_actions(*actions):
    return live(3) | {"actions": list(actions)}


FAULTS = {
    ", move 1: it discards with all hint tokens": lambda: with_moves(0),
    ", move 1: 20 is no move": lambda: with_moves(20),
    ", move 2: a move must be a whole number, not 1.5": lambda: with_moves(5, 1.5),
    ", move \\d+: the game is already over": lambda: with_moves(*ours()["moves"], 5),
    ": it has no moves": with_moves,
    ": it gives the score 26, but": lambda: ours() | {"score": 26},
    ": its deck has 49 cards": lambda: ours() | {"deck": ours()["deck"][1:]},
    ": its deck has 50 of R5": lambda: ours() | {"deck": [4] * 50},
    ": it has no 'deck'": lambda: {"moves": [5]},
    ": it must be a JSON object": lambda: 7,
    ", move 1: card 7 of the deck is not in": lambda: with_actions({"type": 0, "target": 7}),
    ", move 1: seat 0 hints to itself": lambda: with_actions({"type": 2, "target": 0, "value": 0}),
    ", move 1: 'value' must be from 1 to 5": lambda: with_actions(
        {"type": 3, "target": 1, "value": 0}
    ),
    ", move 2: the game was already ended": lambda: with_actions({"type": 4}, {"type": 0}),
    ": its variant is 'Rainbow": lambda: (
        live(4) | {"options": {"variantName": "Rainbow (6 Suits)"}}
    ),
    ": its variant is 16": lambda: live(4) | {"options": {"variantId": 16}},
    ": its variant is 'Black": lambda: live(3) | {"options": {"variant": "Black (5 Suits)"}},
    ": it has the option 'allOrNothing', which changes how the game ends": lambda: (
        live(3) | {"options": {"allOrNothing": True}}
    ),
    ": it has the option 'oneLessCard', which changes the size": lambda: (
        live(4) | {"options": {"oneLessCard": True}}
    ),
    ", move 1: it plays the deck's last card, which only 'deckPlays'": lambda: (
        with_actions({"type": 0, "target": 49}) | {"options": {"deckPlays": True}}
    ),
    ", move 1: its hint touches no card": lambda: (
        with_actions({"type": 2, "target": 1, "value": 4})
        | {"deck": sorted(live(3)["deck"], key=str), "options": {"emptyClues": True}}
    ),
    ": 'startingPlayer' must be from 0 to 1": lambda: live(3) | {"options": {"startingPlayer": 2}},
    ": it was played under other rules; it needs env.max_life_tokens=9": lambda: (
        ours() | {"rules": {"max_life_tokens": 9}}
    ),
    ": it has 'characters'": lambda: live(3) | {"characters": [{"name": "Fuming"}]},
    ": it has 6 players": lambda: live(3) | {"players": list("abcdef")},
    ": it has 3 players, not 2; it needs env.players=3": lambda: live(4, 3),
    ": it has a 'seed' but no 'deck'": lambda: live(3) | {"deck": None, "seed": "p2v0s1"},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_by_file_game_and_move(fault, read):
    text = f"{json.dumps(ours())}\n\n{json.dumps(FAULTS[fault]())}\n{json.dumps(dealt(0))}"
    with pytest.raises(
        UserError, match=rf"games.json, game 2 \(line 3\){fault}.*skip_invalid=true"
    ):
        read(text)
    records, skipped = read(text, skip=True)
    assert (records.games, len(skipped)) == (2, 1)


def test_a_cut_line_costs_only_its_own_game(read):
    records, skipped = read(lines()[40:] + lines()[:-40], skip=True)
    assert (records.games, records.repeats.sum()) == (1, 1)
    assert ["game 1 (line 1): it is not valid JSON" in fault for fault in skipped] == [True, False]


def test_a_mistake_in_a_list_is_named_by_line_and_column(read):
    with pytest.raises(UserError, match=r"Expecting value \(line 4, column 15\)"):
        read('// Zoë\n[\n  {"deck": [1, 2],\n   "moves": [ x]}]')
    with pytest.raises(UserError, match=r"Expecting ',' delimiter \(line 2, column 17\)"):
        read('[\n  {"deck": [1, 2')


def test_a_folder_is_read_in_order_at_any_depth(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "a.JSON").write_text(json.dumps(dealt(0, 1)))
    (tmp_path / "b" / "c.jsonl.gz").write_bytes(gzip.compress(lines().encode()))
    for other in ("notes.txt", "._a.json"):
        (tmp_path / other).write_text("no game")
    assert ENV.read_records([tmp_path])[0].length.tolist() == [1, len(ours()["moves"])]
    assert ENV.record_files([tmp_path]) == [tmp_path / "a.JSON", tmp_path / "b" / "c.jsonl.gz"]


def test_limits_and_empty_files(read, monkeypatch):
    with pytest.raises(UserError, match=r"there is no valid game.*The first fault.*is empty"):
        read("", skip=True)
    with pytest.raises(UserError, match="cannot read"):
        read(gzip.compress(lines().encode())[:-20])
    with pytest.raises(UserError, match="nested too deeply"):
        read("[" * 100_000)
    monkeypatch.setattr(record_files, "MAX_GAMES", 1)
    with pytest.raises(UserError, match="past the limit of 1 recorded"):
        read(lines())
    monkeypatch.setattr(record_files, "MAX_BYTES", 2**20)
    with pytest.raises(UserError, match="larger than 1 MiB"):
        read(gzip.compress(b" " * 2**21))


def test_a_game_counts_once_however_far_it_goes_and_whatever_it_never_draws(read):
    game = dealt(0)  # Its six discards draw cards 10 to 15, and no move follows the last.
    refilled = game | {"deck": game["deck"][:15] + sorted(game["deck"][15:])}
    assert refilled["deck"][15] != game["deck"][15]
    records, skipped = read([dealt(0, 3), game, dealt(1), dealt(0, 11), refilled, dealt(1)])
    assert (records.length.tolist(), records.repeats.tolist(), skipped) == ([12, 12], [3, 1], [])
    support.assert_same(records.distinct(), records)


def test_another_move_or_another_drawn_card_makes_another_game(read):
    game = dealt(0, 4)
    deck = game["deck"][:10] + game["deck"][:9:-1]
    assert deck[10] != game["deck"][10]
    games = [game, game | {"moves": [*game["moves"][:3], 1]}, game | {"deck": deck}]
    assert read(games)[0].repeats.tolist() == [0, 0, 0]


def deals(records):
    return {hands.tobytes() for hands in records.deal["hands"]}


def test_a_split_depends_on_the_games_and_not_on_their_order(read):
    games = [dealt(seed) for seed in range(20)]
    training, held_out = read(games)[0].split(0.2)
    assert (len(deals(training)), len(deals(held_out) - deals(training))) == (16, 4)
    support.assert_same(read(games[::-1])[0].split(0.2), (training, held_out))


def test_a_split_keeps_the_games_of_one_deal_together(read):
    def ways(seed):
        return [dealt(seed) | {"moves": [5 + slot]} for slot in range(5)]

    training, held_out = read([game for seed in range(5) for game in ways(seed)])[0].split(0.35)
    assert (training.games, held_out.games) == (15, 10)
    assert not deals(training) & deals(held_out)
    assert [side.games for side in read(ways(0))[0].split(0.2)] == [4, 1], "it has no other deal"
