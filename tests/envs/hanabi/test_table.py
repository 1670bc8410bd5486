"""Playing beside an agent: the server, the page, the terminal, and the files that they write."""

import contextlib
import io
import json
import re
import subprocess
import sys

import numpy as np
import pytest

from envs.hanabi import Hanabi
from envs.hanabi.referee import Referee
from envs.hanabi.table import Match, Sitting, deal, exports, play_in_terminal, read_record
from envs.hanabi.table.replay_page import replay_page
from envs.hanabi.table.story import story
from jaxmarl_coop import RandomPolicy, UserError, load_policy
from jaxmarl_coop.cli import main
from tests.helpers import DATA, ROOT

ENV, HOSTILE = Hanabi(), "</script><img src=x onerror=alert(1)>"


def cautious_game(env, seed, most=200):
    """Random legal moves with few plays, so that the deck runs out."""
    record, rng = (
        deal(env, [f"P{i}" for i in range(env.players)], seed),
        np.random.default_rng(seed),
    )
    referee = Referee(env, record.deck)
    while not referee.over and len(referee.moves) < most:
        move = int(rng.integers(env.no_op))
        if not env.slots <= move < 2 * env.slots or rng.random() < 0.05:
            with contextlib.suppress(UserError):  # A refused move must change nothing.
                referee.move(move)
    return record._replace(moves=referee.moves)


@pytest.fixture
def saved():
    return {}


@pytest.fixture
def sitting(saved):
    return Sitting(ENV, RandomPolicy(ENV), 0, ["You", "Agent"], 0, saved.__setitem__)


@pytest.fixture
def client(sitting):
    pytest.importorskip("flask")
    from envs.hanabi.table.server import application

    return application(sitting).test_client()


@pytest.mark.parametrize("players", [2, 3, 4, 5])
@pytest.mark.parametrize("most", [7, 200], ids=["stopped", "whole"])
def test_every_format_round_trips(players, most, tmp_path):
    record = cautious_game(Hanabi(players=players), players, most)
    files = exports(record)
    assert list(files) == [".jsonl", "-live3.json", "-live4.json"]
    for end, content in files.items():
        (tmp_path / f"game{end}").write_bytes(content)
        assert read_record(tmp_path / f"game{end}") == record


def test_hanab_live_names_cards_by_their_place_in_the_deck():
    deck = sorted(deal(ENV, "ab", 0).deck)  # R1 R1 R1 R2 R2, then R3 R3 R4 R4 R5
    files = exports(deal(ENV, "ab", 0)._replace(deck=deck, moves=[6, 16, 4, 10]))
    third, fourth = (json.loads(files[f"-live{version}.json"]) for version in (3, 4))
    assert third["deck"][9:11] == [{"suitIndex": 0, "rank": 5}, {"suitIndex": 1, "rank": 1}]
    assert third["actions"][:4] == [
        {"type": 0, "target": 1},
        {"type": 3, "target": 0, "value": 2},
        {"type": 1, "target": 10},
        {"type": 2, "target": 0, "value": 0},
    ]
    assert fourth["actions"][1:3] == [
        {"type": "clue", "target": 0, "clue": {"type": "rank", "value": 2}},
        {"type": "discard", "order": 10},
    ]
    assert (third["actions"][4]["type"], fourth["actions"][4]["type"]) == (4, "gameOver")


def test_other_rules_travel_in_our_format_alone(tmp_path):
    record = cautious_game(Hanabi(colors=2, hand_size=3, max_life_tokens=9), 0)
    ((end, content),) = exports(record).items()
    (tmp_path / f"game{end}").write_bytes(content)
    assert read_record(tmp_path / "game.jsonl") == record


def test_the_stored_exports_open():
    games = [read_record(file) for file in sorted((DATA / "played-v1").iterdir())]
    assert games == [games[0]] * 3


def test_what_a_person_is_sent_does_not_depend_on_their_cards_or_the_deck():
    record = deal(ENV, "ab", 0)
    other = record._replace(deck=record.deck[:9:-1][:5] + record.deck[5:10])
    other.deck.extend(record.deck[10:45] + record.deck[:5])
    assert other.deck[:5] != record.deck[:5]
    hint = ENV.first_rank_hint + record.deck[5] % 5
    first, second = (Match(x._replace(moves=[hint]), [RandomPolicy(ENV)]) for x in (record, other))
    assert story(first, 0) == story(second, 0)
    assert story(first, 1) != story(second, 1)
    first.given_up = True
    assert story(first, 0)["positions"][0]["hands"][0][0]["card"] == [*divmod(record.deck[0], 5)]


def test_a_bad_request_says_why_and_changes_nothing(client, saved):
    now, own = {"game": 1, "turn": 0}, {"Origin": "http://localhost"}
    hint = client.get("/api/game").json["legal"][-1]["move"]
    assert client.post("/api/move", json=now | {"move": hint}, headers=own).status_code == 200
    before, later = client.get("/api/game").json, {"game": 1, "turn": 2}
    for route, request, status, why in (
        ("move", {"json": now | {"move": hint}}, 409, "this is game 1, turn 2"),
        ("move", {"json": later | {"move": 20}}, 400, "20 is no move"),
        ("move", {"json": later | {"move": -1}}, 400, "no move"),
        ("move", {"json": later | {"move": "5"}}, 400, "whole number as 'move'"),
        ("move", {"json": later | {"move": True}}, 400, "whole number"),
        ("move", {"json": {"move": 5}}, 400, "'game'"),
        ("move", {"json": [5]}, 400, "JSON object"),
        ("move", {"data": json.dumps(later | {"move": 5})}, 400, "application/json"),
        ("move", {"json": {"x": "x" * 2000}}, 413, "limit"),
        ("new", {"json": later}, 400, "still under way"),
        ("give-up", {"json": later, "headers": {"Origin": "http://localhost:1"}}, 403, "origin"),
        ("give-up", {"json": later, "headers": {"Sec-Fetch-Site": "cross-site"}}, 403, "origin"),
        ("give-up", {"json": later, "headers": {"Host": "localhost.example"}}, 403, "answers only"),
    ):
        reply = client.post(f"/api/{route}", **request)
        assert (reply.status_code, why in reply.json["error"]) == (status, True), reply.json
    assert client.get("/export/game.jsonl").status_code == 409
    assert client.get("/api/game").json == before
    assert not saved

    assert client.post("/api/give-up", json=later).json["over"]
    assert client.get("/export/game-live3.json").data == saved["game-1-live3.json"]
    assert client.post("/api/new", json=later).json["game"] == 2


def test_it_listens_on_loopback_and_names_a_port_that_is_taken(sitting, client):
    from envs.hanabi.table.server import listen

    server = listen(sitting, 0)
    assert server.socket.getsockname() == ("127.0.0.1", server.port)
    with pytest.raises(UserError, match="cannot listen on port"):
        listen(sitting, server.port)
    server.server_close()


def test_the_terminal_explains_refusals_and_saves_when_the_input_ends(sitting, saved):
    shown = io.StringIO()
    play_in_terminal(sitting, io.StringIO("d1\nplay 9\nwhat\nhint pink\n PLAY 2\r\n"), shown)
    text = shown.getvalue()
    for part in ("all hint tokens in hand", "from 1 to 5", "colours are red", "(card 2)", "Final"):
        assert part in text
    assert text.split("Your move")[0].count("??") == 5
    assert json.loads(saved["game-1.jsonl"])["moves"][0] == 6


@pytest.mark.browser
@pytest.mark.slow
def test_a_whole_game_in_the_browser(page, tmp_path):
    from playwright.sync_api import expect

    command = [sys.executable, "-m", "jaxmarl_coop", "play", "hanabi", "seed=1", "browser=false"]
    server = subprocess.Popen([*command, f"out={tmp_path}"], cwd=ROOT, stdout=subprocess.PIPE)
    try:
        address, asked = re.search(r"http\S+", server.stdout.readline().decode())[0], []
        page.on("request", lambda request: asked.append(request.url))
        page.emulate_media(reduced_motion="reduce")
        page.goto(address)
        expect(page.locator("#discard-0")).to_be_disabled()
        # The person plays as the shipped agent would, by mouse and by keyboard in turn.
        twin = Match(deal(ENV, "ab", [1, 1]), [load_policy("hanabi-2p-obl")])
        while not twin.over:
            move, turn = twin.turns[-1].choice, len(twin.referee.moves)
            assert page.locator("#own .card.back").count() == 5
            if turn == 10:
                page.reload()
            button = page.locator(f"button[data-move='{move}']:enabled")
            button.wait_for()
            keys = ("d12345", "p12345", "hrygbp", "h12345")[move // 5]
            button.click() if turn % 4 else page.keyboard.type(keys[0] + keys[1 + move % 5])
            twin.move(move)
            twin.play_on(until=0)
            expect(page.locator("#log li")).to_have_count(len(twin.referee.moves))
        expect(page.locator("#status")).to_contain_text("Final score")
        score = int(re.search(r"score: (\d+)", page.inner_text("#status"))[1])
        with page.expect_download() as download:
            page.click("text=Hanab Live 3")
        replayed = Match(read_record(download.value.path()), [RandomPolicy(ENV)])
        assert score == ENV.metrics(replayed.turns[-1].state)["score"] > 10
        assert read_record(tmp_path / "game-1.jsonl").moves == twin.referee.moves
        page.keyboard.press("Home")
        assert page.locator(".card.back").count() == 0
        expect(page.locator("#advice tr").first).to_contain_text("(played)its choice")
        assert all(url.startswith(address) for url in asked)
    finally:
        server.terminate()
    assert server.wait(30) == 0


@pytest.mark.browser
def test_a_name_from_a_file_stays_text(page, tmp_path):
    file = tmp_path / "game.json"
    file.write_bytes(exports(cautious_game(ENV, 0)._replace(names=[HOSTILE, "$b"]))["-live4.json"])
    (tmp_path / "game.html").write_text(
        replay_page(Match(read_record(file), [RandomPolicy(ENV)]), "<i>"), "utf-8"
    )
    page.goto((tmp_path / "game.html").as_uri())
    page.click("#forward")
    assert page.inner_text("#own h2") == HOSTILE
    assert page.inner_text("#log").startswith(HOSTILE)
    assert page.inner_text("#advice h2") == "<i>, in the seat of $b"
    assert page.locator("img").count() == 0


def test_mistakes_are_named(tmp_path, capsys):
    (file := tmp_path / "game.jsonl").write_bytes(exports(cautious_game(ENV, 0))[".jsonl"])
    (tmp_path / "cut.json").write_bytes(file.read_bytes()[:50])
    for words, message in (
        (["watch", file, "game=2"], "holds 1 games"),
        (["watch", tmp_path / "cut.json"], "not valid JSON"),
        (["watch", tmp_path / "none.json"], "cannot read"),
        (["watch", file, "pursuit"], "read as a game of Hanabi"),
        (["play", "pursuit"], "unknown game to play"),
        (["play", "hanabi", "hanabi-2", "--terminal"], "Did you mean 'hanabi-2p'"),
        (["play", "hanabi", "pursuit", "--terminal"], "cannot play"),
        (["play", "hanabi", "seat=2", "--terminal"], "seat must be from 0 to 1"),
    ):
        assert main([*map(str, words), f"out={tmp_path / 'out'}"]) == 2
        assert message in capsys.readouterr().err
