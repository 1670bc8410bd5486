"""The coach: what each move cost, in the server, in `watch` and on the page."""

import dataclasses
import json
import re
import threading

import pytest

from envs.hanabi import Hanabi
from envs.hanabi.play.coach import Coach, Review
from envs.hanabi.play.match import Match, Record
from envs.hanabi.play.records import exports
from envs.hanabi.play.series import Series
from jaxmarl_coop import Policy, RandomPolicy
from jaxmarl_coop.cli import main

pytestmark = pytest.mark.slow

# One colour with the cards 1 1 1 2 2 3, one card in a hand, and one life.
ENV = Hanabi(colors=1, ranks=3, hand_size=1, max_life_tokens=1)
DISCARD, PLAY, HINT_COLOUR, HINT_ONE, HINT_TWO = range(5)


@dataclasses.dataclass(frozen=True)
class Idle(Policy):
    """It never plays a card, so a move's worth is just what it does to the score."""

    env: Hanabi

    def act(self, key, memory, obs, legal, acting, seat):
        return memory, legal.at[PLAY].set(False).argmax()


def reviewed(deck, moves):
    review = Review(Match(Record(ENV, ["a", "b"], deck, moves), [IDLE]), [0, 1])
    assert list(COACH.work(review)) == list(range(1, len(moves) + 1))
    return review.costs


IDLE = Idle(ENV)
COACH = Coach(ENV, IDLE)


def test_discarding_a_card_known_to_play_costs_its_point():
    assert reviewed([1, 0, 0, 0, 1, 2], [HINT_ONE, DISCARD])[1] == (1, 0, PLAY)
    assert reviewed([1, 0, 0, 0, 1, 2], [HINT_ONE, PLAY])[1] == (0, 0, PLAY)


def test_a_move_is_judged_by_what_its_player_knew():
    """Seat 0 sees a 1, so two of the five cards that it may hold would score."""
    moves = [HINT_ONE]
    lucky, unlucky = (reviewed([own, 0, 2, 0, 1, 1 - own], moves) for own in (1, 0))
    assert lucky[0] == unlucky[0]
    assert (lucky[0].better, lucky[0].points) == (PLAY, pytest.approx(0.4, abs=0.15))
    assert lucky[0].error == pytest.approx((0.4 * 0.6 / 64) ** 0.5, rel=0.15)


def test_a_random_partner_has_no_coach_and_says_why():
    review = Review(Match(Record(ENV, ["a", "b"], [1, 0, 0, 0, 1, 2], [HINT_ONE]), [IDLE]), [0])
    assert not list(Coach(ENV, RandomPolicy(ENV)).work(review))
    assert "moves at random" in review.snapshot()["refusal"]
    assert not review.snapshot()["working"]


def test_watch_coaches_a_recorded_game(tmp_path, capsys):
    record = Record(ENV, ["a", "b"], [1, 0, 0, 0, 1, 2], [HINT_ONE, DISCARD])
    (file := tmp_path / "game.jsonl").write_bytes(exports(record)[".jsonl"])
    assert main(["watch", str(file), "rule-based", f"out={tmp_path / 'out'}"]) == 0
    said = capsys.readouterr().out
    assert said.index("game.html") < said.index("coach is working") < said.index("has finished")
    page = (tmp_path / "out" / "game.html").read_text("utf-8")
    coach = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])["coach"]
    assert (coach["working"], coach["people"], len(coach["costs"])) == (False, [0, 1], 2)
    assert all(cost["points"] >= 0 for cost in coach["costs"])


class HeldBack(Coach):
    """It waits to be let go, so that a test sees the page while the work is under way."""

    go = threading.Event()

    def work(self, review):
        assert self.go.wait(60)
        return COACH.work(review)


@pytest.mark.browser
def test_the_page_stays_usable_while_the_coach_works(page):
    pytest.importorskip("flask")
    from playwright.sync_api import expect

    from envs.hanabi.play.server import listen

    series = Series(ENV, IDLE, 0, ["You", "idle"], 0, lambda *_: None, coach=HeldBack(ENV, IDLE))
    series.match = Match(Record(ENV, series.names, [0, 1, 0, 0, 1, 2], []), [IDLE])
    series.move(HINT_TWO)
    series.move(HINT_COLOUR)
    assert series.snapshot()["coach"] is None, "costs would give the hand away"
    series.give_up()
    server, address = listen(series, 0)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        page.goto(address)
        expect(page.locator("#coach-note")).to_contain_text("Working: 0 of 4 moves")
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#counter")).to_have_text("3 of 4")
        HeldBack.go.set()
        expect(page.locator("#coach-note")).to_contain_text("In expected points", timeout=120_000)
        expect(page.locator("#counter")).to_have_text("3 of 4")
        assert all("cost" in line for line in page.locator("#log li").all_inner_texts())
        listed = page.locator("#costliest button").all_inner_texts()
        costs = [float(re.search(r"([\d.]+) ±", line)[1]) for line in listed]
        assert costs == sorted(costs, reverse=True)
        assert [line.split(": ")[1][:3] for line in listed] == ["You", "You"]
        page.click("#costly-0")
        expect(page.locator("#cost")).to_contain_text("Better: play card 1")
        page.click("#new")
        expect(page.locator("#coach")).to_be_hidden()
    finally:
        HeldBack.go.set()
        server.shutdown()
