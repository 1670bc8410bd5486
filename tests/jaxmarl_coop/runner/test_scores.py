import pytest

from jaxmarl_coop.runner.evaluators import in_words, over_seeds


def summary(scores, errors, games=1000):
    lost = [seed for seed, score in enumerate(scores) if score is None]
    counts = {"seeds": list(range(len(scores))), "diverged": lost, "games": games}
    return over_seeds(scores, errors) | counts


def test_seeds_that_agree_by_chance_are_no_surer_than_their_games():
    assert over_seeds([5.0, 5.0], [0.3, 0.4])["error"] == pytest.approx(0.25)
    assert over_seeds([4.0, 6.0], [0.3, 0.4])["error"] == pytest.approx(1.0)


@pytest.mark.parametrize(
    ("scores", "errors", "games", "said"),
    [
        ([5.0], [0.5], 1000, "Score 5.00 (95%: 4.02 to 5.98) over 1,000 games of one seed"),
        ([5.0], [None], 1, "Score 5.00 over one game of one seed"),
        ([4.0, 6.0], [0.1] * 2, 10, "Score 5.00 (95%: -7.71 to 17.71) over 2 seeds of 10 games"),
        ([8.0, 8.0], [0.0] * 2, 10, "Score 8.00 over 2 seeds of 10 games"),
        (
            [9.0, None, None],
            [0.1, None, None],
            10,
            "No score: 2 of 3 seeds diverged (1, 2). The rest averaged 9.00 over 10 games each",
        ),
    ],
)
def test_the_closing_line_claims_no_more_than_its_samples_allow(scores, errors, games, said):
    assert in_words(summary(scores, errors, games)) == said
