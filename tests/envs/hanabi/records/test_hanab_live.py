"""What Hanab Live's importers take, and the site's old games in which another player begins."""

import json

import pytest

from envs.hanabi import Hanabi
from envs.hanabi.play.match import Record
from envs.hanabi.play.records import exports, read_record
from jaxmarl_coop import UserError
from tests.envs.hanabi import support
from tests.envs.hanabi.records.test_records import live, ours
from tests.helpers import DATA

ENV = Hanabi()
DECK = sorted(support.all_cards(ENV))  # R1 R1 R1 R2 R2, then R3 R3 R4 R4 R5


def exported(version, names="ab"):
    record = Record(ENV, list(names), DECK, [6, 16, 4, 10])
    return json.loads(exports(record)[f"-live{version}.json"])


def test_version_3_has_exactly_the_keys_of_the_site():
    game = exported(3)
    assert game.pop("deck")[9:11] == [{"suitIndex": 0, "rank": 5}, {"suitIndex": 1, "rank": 1}]
    assert game == {
        "players": ["a", "b"],
        "actions": [
            {"type": 0, "target": 1},
            {"type": 3, "target": 0, "value": 2},
            {"type": 1, "target": 10},
            {"type": 2, "target": 0, "value": 0},
            {"type": 4, "target": 0, "value": 4},
        ],
        "options": {"variant": "No Variant"},
    }


def test_version_4_has_exactly_the_keys_of_the_site():
    assert exported(4) == {
        "playerNames": ["a", "b"],
        "deck": exported(3)["deck"],
        "actions": [
            {"type": "play", "order": 1},
            {"type": "clue", "receiverIndex": 0, "clue": {"type": "rank", "rank": 2}},
            {"type": "discard", "order": 10},
            {"type": "clue", "receiverIndex": 0, "clue": {"type": "color", "color": 0}},
            {"type": "gameOver", "endCondition": "terminatedByPlayer", "playerIndex": 0},
        ],
        "options": {"variantId": 0},
    }


@pytest.mark.parametrize(
    ("names", "written"),
    [
        (["Zoë (B)", "hanabi-2p-obl 1"], ["Zoe-B", "hanabi-2p-obl-1"]),
        (["policy.safetensors-1", "policy.safetensors-2"], ["policy-safete-1", "policy-safete-2"]),
        (["花火", "you"], ["Player-1", "you-2"]),
    ],
)
def test_version_4_has_names_that_the_site_accepts(names, written):
    assert exported(4, names)["playerNames"] == written


@pytest.mark.parametrize("folder", ["played-v1", "played-v2"])
def test_a_stored_export_holds_the_same_game(folder):
    wanted = read_record(DATA / "played-v1" / "game.jsonl")
    assert read_record(DATA / folder / "game-live4.json") == wanted


def test_a_game_that_another_player_begins_is_turned_so_that_seat_0_does(tmp_path):
    game, (a, b, c) = live(3, 3), live(3, 3)["players"]
    game["players"], game["options"] = [c, a, b], {"startingPlayer": 1}
    game["deck"][:15] = game["deck"][10:15] + game["deck"][:10]
    for action in game["actions"]:
        if action["type"] > 1:
            action["target"] = (action["target"] + 1) % 3
        elif action["target"] < 15:
            action["target"] = (action["target"] + 5) % 15
    (file := tmp_path / "game.json").write_text(json.dumps(game))
    assert read_record(file) == Record(Hanabi(players=3), [a, b, c], **ours(3))


def test_a_name_that_ends_in_half_an_emoji_is_read_and_exported(tmp_path):
    (file := tmp_path / "game.json").write_text(json.dumps(live(3) | {"players": ["A\ud83d", "B"]}))
    record = read_record(file)
    assert json.loads(exports(record)["-live3.json"])["players"] == ["A\ud83d", "B"]


def test_the_sites_hands_are_not_read_as_hands_of_another_size(tmp_path):
    (file := tmp_path / "game.json").write_text(json.dumps(live(3)))
    with pytest.raises(UserError, match=r"its hands hold 5 cards; it needs env\.hand_size=5"):
        Hanabi(hand_size=4).read_records([file])
