import pytest

from envs.hanabi import Hanabi
from jaxmarl_coop import UserError, make, registry
from tests.helpers import python
from tests.toy_games import Counter


def test_make_is_the_same_as_the_class():
    assert make("hanabi", players=3) == Hanabi(players=3)
    assert make("tests.toy_games:Counter", agents="2") == Counter(agents=2)


@pytest.mark.parametrize("name", [*registry.GAMES, "tests.toy_games:Counter"])
def test_describe_undoes_make(name):
    described, options = registry.describe(make(name))
    assert described == name
    assert make(name, **options) == make(name)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("hanaby", {}, "Did you mean 'hanabi'"),
        ("hanabi", {"player": 3}, "Did you mean 'players'"),
        ("levers", {"n": 3}, "unknown option of levers"),
        ("no_such_module:Game", {}, "No module named"),
        ("tests.toy_games:Missing", {}, "Missing"),
        ("builtins:dict", {}, "not a subclass"),
        ("jaxmarl:hanabbi", {}, "(?i)jaxmarl"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(UserError, match=message):
        make(name, **options)


@pytest.mark.parametrize("with_init", [True, False])
def test_a_users_own_envs_and_algorithms_folders_coexist_with_ours(tmp_path, with_init):
    for package in ("envs", "algorithms"):
        (tmp_path / package).mkdir()
        if with_init:
            (tmp_path / package / "__init__.py").write_text("")
    (tmp_path / "envs" / "mine.py").write_text(
        "import jaxmarl_coop\nclass Mine(type(jaxmarl_coop.make('levers'))): pass\n"
    )
    script = (
        "from jaxmarl_coop import make, registry\n"
        "mine, ours = make('envs.mine:Mine'), make('hanabi', players=3)\n"
        "config = registry.learner_module('r2d2').Config()\n"
        "print(registry.describe(mine)[0], registry.describe(ours)[0], config.method)"
    )
    result = python("-c", script, cwd=tmp_path)
    assert result.stdout.split() == ["envs.mine:Mine", "hanabi", "iql"], result.stderr
