"""`minutes`, on a machine whose clock moves only by what each piece of work is said to cost."""

from types import SimpleNamespace

import pytest

from jaxmarl_coop.evaluation import games_at_once
from jaxmarl_coop.runner import timing
from jaxmarl_coop.runner.evaluators import Evaluators
from jaxmarl_coop.runner.run import RunSettings

STEPS_PER_UPDATE, UPDATE_SECONDS, SCORE_SECONDS = 100, 0.1, 0.5


class Machine:
    steps_per_update, steady_hyper = STEPS_PER_UPDATE, None

    def __init__(self):
        self.now, self.learner = 0.0, self

    def for_selection(self):
        return self

    def init(self, hyper):
        self.now += 20  # Compiling.

    def advance(self, state, updates):
        self.now += updates * UPDATE_SECONDS
        return state, None

    def policies(self, state):
        return [None]

    def score(self, policy, key, games):
        self.now += SCORE_SECONDS


def fitted(monkeypatch, seconds, batches=1):
    """The steps, whether they fit, and when the last batch would end."""
    machine = Machine()
    monkeypatch.setattr(timing, "time", SimpleNamespace(monotonic=lambda: machine.now))
    settings = RunSettings(reports=10, report_games=games_at_once(), eval_games=4 * games_at_once())
    evaluators = Evaluators.of(SimpleNamespace(settings=settings, env=None), machine)
    steps, enough = timing.steps_until(seconds, machine, evaluators, batches, lambda: None)
    one = steps / STEPS_PER_UPDATE * UPDATE_SECONDS + (10 + 4) * SCORE_SECONDS
    return steps, enough, machine.now + batches * one


@pytest.mark.parametrize(("seconds", "batches"), [(120, 1), (3600, 1), (600, 3)])
def test_a_run_ends_shortly_before_its_deadline(monkeypatch, seconds, batches):
    _, enough, end = fitted(monkeypatch, seconds, batches)
    assert enough
    assert 0.9 * seconds < end < seconds


def test_a_deadline_that_compiling_passes_gives_one_update(monkeypatch):
    assert fitted(monkeypatch, 10)[:2] == (STEPS_PER_UPDATE, False)
