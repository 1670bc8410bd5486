"""The page for playing and reviewing Hanabi, in a real browser."""

import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path
from urllib.request import url2pathname

import pytest

from envs.hanabi import Hanabi
from envs.hanabi.play.match import Match, deal
from envs.hanabi.play.page import replay_page
from envs.hanabi.play.records import exports, read_record
from envs.hanabi.play.series import Series
from envs.hanabi.play.value_scale import value_scale_of
from jaxmarl_coop import RandomPolicy, load_policy
from tests.envs.hanabi.test_play import ENV, cautious_game
from tests.helpers import ROOT

pytestmark = pytest.mark.browser
pytest.importorskip("flask")
expect = pytest.importorskip("playwright.sync_api").expect

HOSTILE = "</script><img src=x onerror=alert(1)>"
NO_PAUSES = "window.setTimeout = (resume) => resume()"
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}


class Careful(RandomPolicy):
    """Gives a hint whenever it can, and otherwise discards, so that it never ends a game early."""

    def act(self, key, memory, obs, legal, acting, seat):
        hints = legal[self.env.first_colour_hint : self.env.no_op]
        return memory, hints.any() * (self.env.no_op - 1 - hints[::-1].argmax())


CAREFUL = {players: Careful(Hanabi(players=players)) for players in (2, 3, 5)}


@pytest.fixture
def sit(page):
    """Serve a game, make `rounds` careful moves in it, and open it in `page`."""
    from envs.hanabi.play.server import listen

    servers = []

    def sit(players=2, rounds=0, pauses=False):
        policy, names = CAREFUL[players], ["You", *(f"rule-based-{i}" for i in range(1, players))]
        series = Series(policy.env, policy, 0, names, 0, lambda name, content: None)
        for _ in range(rounds):
            series.move(series.match.turns[-1].choice)
        server, address = listen(series, 0)
        servers.append(server)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        if not pauses:
            page.add_init_script(NO_PAUSES)
        page.goto(address)
        expect(page.locator("#status")).to_contain_text("Your turn")
        return series

    yield sit
    for server in servers:
        server.shutdown()


def wait_for_turn(page, moves):
    expect(page.locator("#log li")).to_have_count(moves)
    expect(page.locator("#play-0")).to_be_enabled()


def misfit(series):
    """The button that plays a card of the person's that cannot be played."""
    referee = series.match.referee
    stacks = series.snapshot()["positions"][-1]["stacks"]
    cards = [divmod(referee.deck[place], 5) for place in referee.hands[0]]
    return f"#play-{[stacks[colour] != rank for colour, rank in cards].index(True)}"


def open_replay(page, folder, *arguments):
    (file := folder / "game.html").write_text(replay_page(*arguments), "utf-8")
    page.goto(file.as_uri())


def test_a_double_click_or_a_held_key_makes_one_move(page, sit):
    page.emulate_media(reduced_motion="reduce")
    series = sit()
    page.hover("#play-0")
    for count in (1, 2):  # The reply to the first click is on the table before the second.
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        wait_for_turn(page, 2)
    page.focus("#discard-0")
    for _ in range(2):
        page.keyboard.down("Enter")
        wait_for_turn(page, 4)
    page.reload()
    wait_for_turn(page, 4)
    assert series.match.referee.moves[::2] == [5, 0]


def test_a_doubled_enter_makes_one_move_even_without_motion(page, sit):
    page.emulate_media(reduced_motion="reduce")
    page.add_init_script("window.setTimeout = (resume) => { window.resume = resume }")
    series = sit(pauses=True)
    page.focus("#play-0")
    for _ in range(2):
        page.keyboard.press("Enter")
        expect(page.locator("#log li")).to_have_count(2)
    page.evaluate("window.resume?.()")
    wait_for_turn(page, 2)
    expect(page.locator("#play-0")).to_be_focused()
    assert len(series.match.referee.moves) == 2


def test_the_table_fits_a_laptop_and_a_phone(page, sit):
    for players in CAREFUL:
        series = sit(players, rounds=30 // players)
        page.set_viewport_size(LAPTOP)
        page.click(misfit(series))  # The longest status line.
        wait_for_turn(page, 30 + players)
        page.evaluate("scrollTo(0, 0)")
        for part in ("#status", "#others", "#board", "#own"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.999)

        page.set_viewport_size(PHONE)
        page.locator("#own").scroll_into_view_if_needed()
        for part in ("#status", "#board", "#own"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_each_counter_stands_under_its_name_on_a_phone(page, sit):
    page.set_viewport_size(PHONE)
    sit(rounds=2)
    names, counts = (page.locator(f".gauges {tag}").all() for tag in ("dt", "dd"))
    assert [x.inner_text() for x in names] == ["Points", "Hints", "Lives", "Deck"]
    assert [re.match(r"\d+", x.inner_text())[0] for x in counts] == ["0", "4", "3", "40"]
    edge = 0
    for name, count in zip(names, counts, strict=True):
        above, below = name.bounding_box(), count.bounding_box()
        assert above["x"] == below["x"] > edge + 10
        assert above["y"] + above["height"] <= below["y"] + 1
        edge = below["x"] + below["width"]


def test_a_misplay_and_the_new_moves_stay_in_sight(page, sit):
    series = sit(rounds=25)
    page.locator("#log li").last.scroll_into_view_if_needed()
    expect(page.locator("#log li").first).not_to_be_in_viewport()
    page.click(misfit(series))
    wait_for_turn(page, 52)
    expect(page.locator("#status")).to_have_text(re.compile("^You misplayed .* life.*Your turn"))
    expect(page.locator("#log li").first).to_be_in_viewport()
    for meaning in ("What its holder knows", "Told by a hint", "Touched by a new hint"):
        expect(page.get_by_text(meaning)).to_be_in_viewport()


def test_refusals_and_a_score_of_zero_give_their_reasons(page, sit):
    series, error = sit(), page.locator("#error")
    page.keyboard.type("d1")
    expect(error).to_contain_text("cannot discard card 1: the team has all 8 hint tokens")
    page.locator(".hints button[data-move='']").first.click(force=True)
    expect(error).to_contain_text("a hint must touch at least one card")
    while not series.match.over:
        series.move(ENV.slots + len(series.match.referee.moves) // 2 % 5)
    points = sum(series.snapshot()["positions"][-1]["stacks"])
    page.reload()
    expect(page.locator("#status")).to_contain_text(
        re.compile(f"No life is left, which forfeits the {points} points? .* score: 0 of 25")
    )
    assert "to you" in page.inner_text("#log")
    page.keyboard.press("Home")
    assert page.inner_text("#advice h2") == "Your move, as the agent sees it"


def test_a_stale_tab_downloads_its_own_game_and_changes_no_other(page, sit):
    series = sit(rounds=2)
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#give-up")
    expect(page.locator("#status")).to_contain_text("Final score")
    first, other = series.match.record, page.context.browser.new_page()
    other.goto(page.url)
    other.click("#new")
    expect(other.locator("#status")).to_contain_text("Your turn")
    with page.expect_download(timeout=10_000) as download:
        page.click("text=JSON lines")
    assert download.value.suggested_filename == "game-1.jsonl"
    assert read_record(download.value.path()) == first

    page.click("#new")
    expect(page.locator("#error")).to_contain_text("nothing was done")
    wait_for_turn(page, 0)
    other.click("#play-0")
    expect(other.locator("#log li")).to_have_count(2)
    with page.expect_response(re.compile("api/move")) as reply:
        page.click("#play-0")
    assert (reply.value.status, series.games, len(series.match.referee.moves)) == (409, 2, 2)


def test_the_review_shows_the_move_made_the_unit_and_the_step(page, tmp_path):
    match = Match(cautious_game(ENV, 0, 2), [load_policy("hanabi-2p-obl")])
    for _ in range(2):
        turn = match.turns[-1]
        match.move(min(turn.legal, key=turn.values.__getitem__))
    open_replay(page, tmp_path, match, "obl", [value_scale_of("hanabi-2p-obl")])
    page.keyboard.press("End")
    expect(page.locator("#status")).to_contain_text("Final score")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#status")).to_have_text(re.compile(r"^P0 .*\. Next to move: P1\.$"))
    worst = turn.values[turn.legal].max() - turn.values[turn.legal].min()
    made = page.locator("#advice .made")
    expect(made).to_contain_text(f"{len(turn.legal)}.")
    expect(made).to_contain_text(f"{worst:.2f} points")
    for size in (LAPTOP | {"height": 500}, PHONE):
        page.set_viewport_size(size)
        page.locator("#advice").scroll_into_view_if_needed()
        assert page.eval_on_selector("#advice div", "x => x.scrollHeight > x.clientHeight")
        expect(made).to_be_in_viewport(ratio=0.9)


def test_a_name_from_a_file_stays_text(page, tmp_path):
    file = tmp_path / "game.jsonl"
    file.write_bytes(exports(cautious_game(ENV, 0)._replace(names=[HOSTILE, "$b"]))[".jsonl"])
    open_replay(page, tmp_path, Match(read_record(file), [CAREFUL[2]]), "<i>")
    page.click("#forward")
    assert page.inner_text("#own h2") == HOSTILE
    assert page.inner_text("#log").startswith(HOSTILE)
    assert page.inner_text("#status").startswith(HOSTILE)
    assert page.inner_text("#advice h2") == "$b's move, as <i> sees it"
    assert page.locator("img").count() == 0


@pytest.mark.slow
def test_a_whole_game_in_the_browser(page, tmp_path):
    command = [sys.executable, "-m", "jaxmarl_coop", "play", "hanabi", "seed=1", f"out={tmp_path}"]
    command.append("coach=false")  # It has tests of its own, on a smaller game.
    # This "browser" prints its command line, which is what other users of a machine could read.
    desktop = os.environ | {"DISPLAY": "", "BROWSER": "echo"}
    server = subprocess.Popen(command, cwd=ROOT, env=desktop, stdout=subprocess.PIPE, text=True)
    try:
        address, asked = re.search(r"http\S+", server.stdout.readline())[0], []
        (origin, token), opened = address.split("?token="), server.stdout.readline().strip()
        assert token not in opened
        assert Path(url2pathname(opened.removeprefix("file://"))).stat().st_mode & 0o077 == 0
        page.goto(origin)
        assert "with its token" in page.inner_text("body")
        page.add_init_script(NO_PAUSES)
        page.emulate_media(reduced_motion="reduce")
        page.goto(opened, wait_until="commit")
        page.wait_for_url(address)
        page.on("request", lambda request: asked.append(request.url))
        expect(page.locator("#discard-0")).to_be_disabled()
        # The person plays as the shipped agent would, by mouse and by keyboard in turn.
        twin = Match(deal(ENV, "ab", [1, 1]), [load_policy("hanabi-2p-obl")])
        while not twin.over:
            move, turn = twin.turns[-1].choice, len(twin.referee.moves)
            assert page.locator("#own .card.back").count() == 5
            if turn == 10:
                page.reload()
            button = page.locator(f"button[data-move='{move}']")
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
        replayed = Match(read_record(download.value.path()), [CAREFUL[2]])
        assert score == ENV.metrics(replayed.turns[-1].state)["score"] > 10
        assert read_record(tmp_path / "game-1.jsonl").moves == twin.referee.moves
        page.keyboard.press("Home")
        assert page.locator(".card.back").count() == 0
        expect(page.locator("#advice tr").first).to_contain_text("made, its choice)0.00 points")
        assert all(url.startswith(origin) for url in asked)
        assert not page.context.cookies()

        page.click("#new")
        page.click("#play-0")
        wait_for_turn(page, 2)
    finally:
        server.send_signal(signal.SIGHUP)
    assert server.wait(30) == 0
    assert len(read_record(tmp_path / "game-2.jsonl").moves) == 2
    assert not list(tmp_path.glob("*.html"))
