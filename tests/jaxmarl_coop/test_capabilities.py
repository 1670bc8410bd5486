import pytest

from jaxmarl_coop import UserError, make
from jaxmarl_coop.capabilities import Capability, Labelled, Symmetric, require


def test_require_returns_a_game_that_has_the_capability():
    env = make("levers")
    assert require(env, Symmetric, "other_play") is env


@pytest.mark.parametrize("capability", Capability.__subclasses__())
def test_a_refusal_names_the_asker_the_capability_and_the_game(capability):
    with pytest.raises(UserError) as refusal:
        require(make("two-step"), capability, "my_option")
    for part in ("my_option", capability.description, capability.__name__, "TwoStep"):
        assert part in str(refusal.value)


def test_a_capability_cannot_be_declared_without_its_methods():
    class HalfDone(type(make("levers")), Labelled):
        pass

    with pytest.raises(TypeError, match="labels"):
        HalfDone()
