import json

import pytest

from benchmarks.train import command, time_to_score
from jaxmarl_coop.cli import run_command
from tests.helpers import DATA, SMALL_RUN, words


def test_a_score_counts_from_the_report_after_which_the_mean_stays_there():
    scores = {10: (1, 1), 20: (6, 6), 30: (7, 2), 40: (4, 6), 50: (8, 8)}
    rows = [{"step": t, "seconds": t / 10, "score": s} for t in scores for s in scores[t]]
    assert time_to_score(rows, 5) == {"target": 5, "step": 40, "seconds": 4}
    assert time_to_score(rows, 9)["seconds"] is None


def test_the_seeds_that_outlive_a_diverged_one_reach_no_score():
    rows = [
        {"step": t, "seconds": t, "seed": seed, "score": 9} for t, seed in [(1, 0), (1, 1), (2, 0)]
    ]
    assert time_to_score(rows, 5)["step"] is None


@pytest.mark.long
@pytest.mark.parametrize(
    "source",
    [[str(DATA / "run-v1")], pytest.param(words(SMALL_RUN), marks=pytest.mark.slow)],
    ids=["read", "train"],
)
def test_it_reports_a_run(source, capsys):
    assert run_command(command, [*source, "targets=[0,2]", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["steps"] == 640
    assert [time["step"] for time in result["time_to_score"]] == [32, None]


def test_a_folder_without_a_run_is_refused(tmp_path, capsys):
    assert run_command(command, [str(tmp_path)]) == 2
    assert "no finished run" in capsys.readouterr().err
