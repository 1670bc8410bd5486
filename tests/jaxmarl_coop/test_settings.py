import dataclasses

import numpy as np
import pytest

from jaxmarl_coop import UserError
from jaxmarl_coop.settings import check_settings, from_values, setting, traced_values


@dataclasses.dataclass(frozen=True)
class Example:
    steps: int = setting(1, "", low=1)
    lr: float = setting(0.1, "", low=0, high=1, traced=True)
    on: bool = setting(False, "")
    net: str = setting("lstm", "", choices=("lstm", "ffwd"))
    hidden: tuple[int, ...] = setting((), "", low=1)
    limit: int | None = setting(3, "")
    source: int | str = setting(6, "")

    def __post_init__(self):
        check_settings(self)


@pytest.mark.parametrize(
    ("key", "given", "expected"),
    [
        ("steps", "1e10", 10**10),
        ("steps", 2e6, 2_000_000),
        ("steps", "1_000", 1000),
        ("steps", "9007199254740993", 2**53 + 1),
        ("steps", np.int64(4), 4),
        ("lr", "3e-4", 3e-4),
        ("lr", 1, 1.0),
        ("on", "Yes", True),
        ("on", "FALSE", False),
        ("net", " FFWD ", "ffwd"),
        ("hidden", "[64, 32]", (64, 32)),
        ("hidden", ["8"], (8,)),
        ("hidden", "[]", ()),
        ("limit", "None", None),
        ("source", "12", 12),
        ("source", "a.yaml", "a.yaml"),
    ],
)
def test_values_take_their_declared_type(key, given, expected):
    value = getattr(from_values(Example, {key: given}), key)
    assert value == expected
    assert type(value) is type(expected)


@pytest.mark.parametrize(
    ("key", "given", "message"),
    [
        ("step", "1", "unknown key 'step'. Did you mean 'steps'"),
        ("steps", "1.5", "steps must be a whole number"),
        ("steps", "0", "steps must be at least 1"),
        ("steps", "1e300", "at most 1e"),
        ("steps", "1e999999999", "whole number"),
        ("steps", True, "whole number"),
        ("steps", None, "whole number"),
        ("lr", "nan", "lr must be a number"),
        ("lr", "0,5", "decimal point"),
        ("lr", "2", "lr must be from 0 to 1"),
        ("on", "maybe", "true or false"),
        ("net", "lsmt", "Did you mean 'lstm'"),
        ("hidden", "64,64", r"hidden=\[64,64\]"),
        ("hidden", "[0]", "at least 1"),
    ],
)
def test_a_bad_value_names_its_key(key, given, message):
    with pytest.raises(UserError, match=message):
        from_values(Example, {key: given})


def test_direct_construction_is_checked_too():
    with pytest.raises(UserError, match="lr must be"):
        Example(lr=-1)


def test_traced_values():
    assert traced_values(Example(lr=0.5)) == {"lr": 0.5}


def test_a_key_without_a_default_must_be_given():
    with pytest.raises(UserError, match="'size' has no default"):
        from_values(dataclasses.make_dataclass("Grid", [("size", int)]), {})
