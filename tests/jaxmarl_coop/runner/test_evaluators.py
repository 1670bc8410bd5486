import numpy as np

from algorithms._supervised import belief
from algorithms._supervised.learner import Dataset
from jaxmarl_coop.env.records import Records
from jaxmarl_coop.runner.evaluators import Evaluators
from jaxmarl_coop.runner.run import resolve


def test_no_recorded_game_both_chooses_a_belief_and_scores_it(monkeypatch):
    """Each game is known by its length, and scores 2 to that power, so a sum names its games."""

    def games(*lengths):
        return Records({}, {}, np.zeros((len(lengths), 6, 1), int), np.array(lengths))

    def seen_by(evaluator):
        result = evaluator.score(None, seed=0, updates=1)
        return round(result.score * result.games)

    monkeypatch.setattr(belief, "_on_records", lambda env, model, some: {"score": 2**some.length})
    run = resolve("belief", {"env": "hanabi", "keep": "best"})
    data = Dataset(training=games(5, 6), held_out=games(1, 2, 3, 4))
    evaluators = Evaluators.of(run, belief.BeliefLearner(run.env, run.config, None, data))
    assert seen_by(evaluators.report) == seen_by(evaluators.selection) == 2**2 + 2**4
    assert seen_by(evaluators.final) == 2**1 + 2**3
