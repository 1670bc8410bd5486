import pytest

from jaxmarl_coop import UserError
from jaxmarl_coop._io.yaml_file import read_yaml


def test_a_tab_among_spaces_is_named_as_the_cause(tmp_path):
    (path := tmp_path / "mixed.yaml").write_text("defaults:\n\tcapacity: 60\n  price: 9\n")
    with pytest.raises(UserError, match=r"line 3, is not valid YAML.*It has tabs"):
        read_yaml(path, 2, "a test")
