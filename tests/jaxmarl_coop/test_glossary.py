import pytest

from jaxmarl_coop import UserError, registry
from jaxmarl_coop.cli import main
from jaxmarl_coop.runner.run import RunSettings, resolve
from jaxmarl_coop.settings import declared, glossary


def test_every_term_is_one_of_our_keys():
    kinds = [RunSettings, *(registry.learner_module(x).Config for x in registry.LEARNERS)]
    assert glossary.TERMS.keys() <= {field.name for kind in kinds for field in declared(kind)}


@pytest.mark.parametrize(
    ("learner", "key", "answer"),
    [
        ("ppo", "NUM_ENVS", "called 'games'.$"),
        ("ppo", "total-timesteps", "called 'steps'"),
        ("ppo", "num_minibatches", "'minibatch_size'. It is a size and not a count"),
        ("pqn", "num_epochs", "called 'epochs'"),
        ("r2d2", "num_epochs", "called 'gradient_steps'"),
        ("ppo", "buffer_size", "^(?!.*capacity)"),
    ],
)
def test_another_librarys_key_is_answered_with_the_learners_own(learner, key, answer):
    with pytest.raises(UserError, match=answer):
        resolve(learner, {"env": "levers", key: 4})


def test_a_help_line_ends_with_the_standard_term(capsys):
    assert main(["train", "ppo", "env=levers", "--help"]) == 0
    (line,) = (x for x in capsys.readouterr().out.splitlines() if x.startswith("  games="))
    assert line.endswith("[elsewhere num_envs]")
