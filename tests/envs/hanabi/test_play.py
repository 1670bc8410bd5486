"""Playing beside an agent: the server, the terminal, and the files that they write."""

import contextlib
import errno
import io
import json
import os
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from envs.hanabi import Hanabi
from envs.hanabi.commands._shared import default_partner
from envs.hanabi.play.match import Match, deal
from envs.hanabi.play.records import exports, read_record
from envs.hanabi.play.series import Series
from envs.hanabi.play.snapshot import snapshot
from envs.hanabi.play.terminal import play_in_terminal
from envs.hanabi.play.value_scale import ValueScale, value_scale_of
from envs.hanabi.records.referee import Referee
from jaxmarl_coop import RandomPolicy, UserError
from jaxmarl_coop.cli import main
from jaxmarl_coop.runner.run import resolve
from tests.helpers import DATA, ROOT

ENV = Hanabi()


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
def series(saved):
    return Series(ENV, RandomPolicy(ENV), 0, ["You", "Agent"], 0, saved.__setitem__)


@pytest.fixture
def client(series):
    pytest.importorskip("flask")
    from envs.hanabi.play.server import application

    return application(series, "secret").test_client()


@pytest.mark.parametrize("players", [2, 3, 4, 5])
@pytest.mark.parametrize("most", [7, 200], ids=["stopped", "whole"])
def test_every_format_round_trips(players, most, tmp_path):
    record = cautious_game(Hanabi(players=players), players, most)
    files = exports(record)
    assert list(files) == [".jsonl", "-live3.json", "-live4.json"]
    for end, content in files.items():
        (tmp_path / f"game{end}").write_bytes(content)
        assert read_record(tmp_path / f"game{end}") == record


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
    assert snapshot(first, 0) == snapshot(second, 0)
    assert snapshot(first, 1) != snapshot(second, 1)
    first.given_up = True
    assert snapshot(first, 0)["positions"][0]["hands"][0][0]["card"] == [*divmod(record.deck[0], 5)]


def test_a_bad_request_says_why_and_changes_nothing(client, saved):
    now, own = {"game": 1, "turn": 0}, {"Origin": "http://localhost"}
    get, post = (partial(x, query_string="token=secret") for x in (client.get, client.post))
    hint = get("/api/game").json["legal"][-1]["move"]
    assert post("/api/move", json=now | {"move": hint}, headers=own).status_code == 200
    on_disk = dict(saved)
    before, later = get("/api/game").json, {"game": 1, "turn": 2}
    for route, request, status, why in (
        ("move", {"json": now | {"move": hint}}, 409, "nothing was done"),
        ("move", {"json": later | {"game": 2, "move": 5}}, 409, "nothing was done"),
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
        ("give-up", {"json": later, "headers": {"Host": "localhost.example"}}, 403, "answers only"),
    ):
        reply = post(f"/api/{route}", **request)
        assert (reply.status_code, why in reply.text) == (status, True), reply.text
    assert get("/api/game").json == before
    assert not before["exports"]
    assert saved == on_disk

    files = post("/api/give-up", json=later).json["exports"]
    assert files["-live3.json"].encode() == saved["game-1-live3.json"]
    assert post("/api/new", json=later).json["game"] == 2


def test_every_request_needs_the_token(client, series):
    assert "Set-Cookie" not in client.get("/?token=secret").headers
    for query in ("", "?token=", "?token=secre", "?token=s%C3%A9cret"):
        replies = [client.get(route + query) for route in ("/", "/api/game", "/other")]
        for route in ("move", "give-up", "new"):
            body = {"game": 1, "turn": 0, "move": 5}
            replies.append(client.post(f"/api/{route}{query}", json=body))
        assert {(x.status_code, "with its token" in x.text) for x in replies} == {(403, True)}
    assert (series.match.referee.moves, series.match.over) == ([], False)


def test_it_listens_on_loopback_with_a_new_token_and_names_a_port_that_is_taken(series, client):
    from envs.hanabi.play.server import listen

    (server, address), (other, other_address) = listen(series, 0), listen(series, 0)
    with server, other:
        assert server.socket.getsockname() == ("127.0.0.1", server.port)
        start, token = address.split("?token=")
        assert (start, len(token)) == (f"http://127.0.0.1:{server.port}/", 32)
        assert token not in other_address
        with pytest.raises(UserError, match="cannot listen on port"):
            listen(series, server.port)


def test_the_terminal_explains_refusals_and_saves_when_the_input_ends(series, saved):
    shown = io.StringIO()
    play_in_terminal(series, io.StringIO("d1\nplay 9\nwhat\nhint pink\n PLAY 2\r\n"), shown)
    text = shown.getvalue()
    for part in ("all hint tokens in hand", "from 1 to 5", "colours are red", "(card 2)", "Final"):
        assert part in text
    assert text.split("Your move")[0].count("??") == 5
    assert json.loads(saved["game-1.jsonl"])["moves"][0] == 6


def test_a_game_is_saved_after_every_move(series, saved):
    for turn in (2, 4):
        series.move(series.match.turns[-1].legal[-1])
        assert not series.match.over
        assert saved == {f"game-1{end}": x for end, x in exports(series.match.record).items()}
        assert len(json.loads(saved["game-1.jsonl"])["moves"]) == turn


def test_a_full_disk_stops_no_game_and_later_saves_catch_up(saved):
    def save(name, content):
        if full:
            raise OSError(errno.ENOSPC, "No space left")
        saved[name] = content

    full, shown = True, io.StringIO()
    series = Series(ENV, RandomPolicy(ENV), 0, ["You", "Agent"], 0, save)
    play_in_terminal(series, io.StringIO("p1\np1\n"), shown)
    assert "could not be saved" in shown.getvalue()
    assert len(moves := series.match.referee.moves) > 2
    with pytest.raises(OSError, match="No space left"):
        series.close()
    full = False
    series.again()
    assert json.loads(saved["game-1.jsonl"])["moves"] == moves
    assert not series.snapshot()["unsaved"]


def test_the_default_partner_is_read_from_its_file_once(monkeypatch, tmp_path):
    def load(path):
        read.append(path.name)
        return RandomPolicy(ENV)

    read = []
    monkeypatch.setattr("jaxmarl_coop.evaluation.players.load_policy", load)
    monkeypatch.setattr(sys, "stdin", io.StringIO("quit\n"))
    assert main(["play", "hanabi", "--terminal", f"out={tmp_path / 'out'}"]) == 0
    assert read == ["hanabi-2p-obl"]
    assert not (tmp_path / "out").exists()


def test_a_terminal_that_cannot_be_read_ends_the_game(monkeypatch, tmp_path):
    class Closing(io.StringIO):
        def readline(self):
            if line := super().readline():
                return line
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(sys, "stdin", Closing("p2\n"))
    assert main(["play", "hanabi", "random", "--terminal", f"out={tmp_path}"]) == 0
    assert read_record(tmp_path / "game-1.jsonl").moves[0] == 6


@pytest.mark.slow
def test_closing_the_terminal_keeps_the_game(tmp_path):
    window, terminal = os.openpty()
    # A process that leads its session gets the first terminal that it opens, and so its hangup.
    start = "import os, sys; os.login_tty(0); os.execv(sys.executable, sys.argv[1:])"
    words = ["-m", "jaxmarl_coop", "play", "hanabi", "random", "--terminal", f"out={tmp_path}"]
    command = [sys.executable, "-c", start, sys.executable, *words]
    with subprocess.Popen(command, cwd=ROOT, stdin=terminal) as player:
        os.close(terminal)
        with os.fdopen(window, "r+b", buffering=0) as screen:
            screen.write(b"p2\n")
            shown = b""
            while shown.count(b"Your move") < 2:
                shown += screen.read(4096)
        assert player.wait(60) in (0, 128 + signal.SIGHUP)
    moves = read_record(tmp_path / "game-1.jsonl").moves
    assert (moves[0], len(moves)) == (6, 2)


@pytest.mark.parametrize(
    ("algorithm", "keys", "unit"),
    [
        ("r2d2", {"reward_scale": "0.25"}, ValueScale("points", 0.25)),
        ("rainbow", {}, ValueScale("points")),
        ("obl", {}, ValueScale("points")),
        ("best_response", {"partners": "random"}, ValueScale("points")),
        ("r2d2", {"method": "qmix"}, ValueScale("raw")),
        ("ppo", {"greedy": "true"}, ValueScale("probability")),
        ("clone", {"records": str(DATA / "played-v1")}, ValueScale("probability")),
    ],
)
def test_a_runs_settings_give_the_unit_of_its_values(algorithm, keys, unit, tmp_path):
    (tmp_path / "config.yaml").write_text(resolve(algorithm, {"env": "hanabi", **keys}).to_yaml())
    for place in ("", "policy.safetensors", "seed-1", "seed-1/best.safetensors"):
        assert value_scale_of(str(tmp_path / place)) == unit
    assert value_scale_of(str(tmp_path / "from-elsewhere.safetensors")) == ValueScale("raw")


def test_values_are_converted_to_their_unit():
    outputs = np.log([1.0, 3.0])
    np.testing.assert_allclose(ValueScale("probability").convert(outputs), [0.25, 0.75])
    np.testing.assert_allclose(ValueScale("points", 0.5).convert(outputs), [-2 * np.log(3), 0])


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
        (["play", "hanabi", "port=8000", "--terminal"], "port needs terminal=false"),
        (["play", "hanabi", "random", "env.bomb=1", "--terminal"], "standard score"),
    ):
        assert main([*map(str, words), f"out={tmp_path / 'out'}"]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "name"),
    [
        *(({"players": n}, f"hanabi-{n}p") for n in (3, 4, 5)),
        ({}, "hanabi-2p-obl"),
        ({"players": 4, "hand_size": 5}, "rule-based"),
    ],
)
def test_the_default_partner_fits_the_table(options, name):
    assert default_partner(Hanabi(**options)).name == name
