"""Keys that name a user's code, and keys that are gathered under a prefix."""

import dataclasses
import sys
from pathlib import Path
from typing import Any

import pytest
import yaml

from jaxmarl_coop import Learner, UserError, registry, train
from jaxmarl_coop.cli import main
from jaxmarl_coop.runner.run import resolve
from jaxmarl_coop.settings import LearnerConfig, setting, trust

OWN = f"{__name__}:Own"


class Own(Learner):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Config(LearnerConfig):
        part: str = setting("plain", "A part", choices=("plain", "other"), imports=True)
        part_fields: tuple[tuple[str, Any], ...] = setting((), "Its fields", prefix="part")


def some_part():
    pass


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_a_users_name_and_its_fields_keep_their_case_through_a_file():
    given = {"env": "levers", "PART": "my.Parts:Big", "Part.numUnits": "3", "part.a": "[1,2]"}
    run = resolve(OWN, given)
    assert run.config.part == "my.Parts:Big"
    assert run.config.part_fields == (("a", "[1,2]"), ("numUnits", "3"))
    Path("a.yaml").write_text(run.to_yaml())
    assert yaml.safe_load(run.to_yaml())["part.numUnits"] == "3"
    with trust.trusting(["my.Parts"]):
        assert resolve(OWN, {"config": "a.yaml"}).config == run.config
    assert resolve(OWN, {"config": "a.yaml", "part": "OTHER"}).config == Own.Config(part="other")


def test_an_object_reaches_the_config_and_is_recorded_by_name():
    run = resolve(OWN, {"env": "levers", "part": some_part})
    assert run.config.part is some_part
    assert registry.load_users(yaml.safe_load(run.to_yaml())["part"], "part") is some_part


@pytest.mark.parametrize("text", ["part: my.parts:Big", "sweep.part: [plain, 'my.parts:Big']"])
def test_a_file_that_names_a_module_needs_trust(text, capsys):
    Path("a.yaml").write_text(f"env: levers\n{text}")
    line = ["train", OWN, "config=a.yaml", "--help"]
    assert main(line) == 2
    assert "trust=my.parts" in capsys.readouterr().err
    assert main([*line, "trust=my.parts"]) == 0
    assert main([*line, "part=my.parts:Big", "part.Size=4,8"]) == 0
    assert "  part.Size=4 " in capsys.readouterr().out


@pytest.mark.parametrize(("part", "module"), [("my.parts:Big", "my.parts"), (some_part, __name__)])
def test_a_command_trusts_what_it_names(part, module):
    with trust.trusting():
        resolve(OWN, {"env": "levers", "part": part})
        assert trust.words() == [f"trust={module}"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nowhere:Net", "cannot load the part 'nowhere:Net': No module named"),
        ("jaxmarl:make", "as package.module:Name"),
        ("__main__:Gone", "defined in a script"),
        (f"{__name__}:<lambda>", "top level"),
    ],
)
def test_a_name_that_cannot_be_loaded_is_refused_with_the_cause(name, message):
    with pytest.raises(UserError, match=message):
        registry.load_users(name, "part")


@pytest.mark.parametrize("value", ["1", "1,2"])
def test_a_gathered_key_without_an_effect_is_refused_as_it_was_typed(value):
    with pytest.raises(UserError, match=r"^net.size=1 would have no effect: net.<field> needs"):
        train("ppo", {"env": "levers", "net": "mlp", "net.size": value})
