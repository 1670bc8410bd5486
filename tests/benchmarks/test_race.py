import pytest

from benchmarks import race
from jaxmarl_coop.runner.run import resolve


@pytest.mark.peers
def test_only_the_game_differs_in_the_race_of_speed():
    pytest.importorskip("jaxmarl")
    runs = {name: resolve(*entry) for name, entry in race.entries(race.Config()).items()}
    for learner in ("ppo", "pqn"):
        theirs, ours = (runs[f"{learner}-on-{side}"] for side in ("theirs", "ours"))
        assert theirs.config == ours.config
        assert theirs.env.observation_spec.shape == ours.env.observation_spec.shape
    assert runs["their-pqn-sizes"].config.hidden == (512, 512, 512)
