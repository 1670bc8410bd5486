import json
import math

import flax.linen as nn
import jax.numpy as jnp
import pytest

from jaxmarl_coop import UserError
from jaxmarl_coop._io.yaml_file import as_yaml, read_yaml
from jaxmarl_coop.networks.user_modules import build_module, resolve_module
from tests.toy_networks import Everything, Eyes, Leaky, Plain

NAME = "tests.toy_networks:Everything"
SHARED = nn.Dense(3)


@pytest.mark.parametrize(
    "module",
    [
        Everything(),
        Everything(Eyes(3, jnp.tanh), sizes=(), kernels=((3, 3), (1, 2)), gain=1e-7, on=True),
        Everything(label="true", limit=4, activation=nn.silu, anything=(1, 2.5, None, "x")),
        Everything(label="[a:b]", gain=math.inf, anything=jnp.bfloat16),
        Everything(nn.Sequential((nn.Conv(2, (3, 3), padding="VALID"), nn.relu, Plain(5)))),
        Leaky(width=3),
    ],
)
def test_a_module_comes_back_from_a_policy_file_and_from_config_yaml(module, tmp_path):
    name, fields = resolve_module(module, {})
    (tmp_path / "keys.yaml").write_text(as_yaml(fields))
    assert build_module(name, read_yaml(tmp_path / "keys.yaml", 3, "keys")) == module
    assert build_module(name, json.loads(json.dumps(fields))) == module


def test_text_takes_the_type_of_its_field():
    text = {"sizes": "7", "kernels": "[[3,3],[1,2]]", "gain": "2", "label": "10", "on": "True"}
    text |= {"limit": "1e3", "activation": "tanh", "torso.width": "5"}
    module = build_module(NAME, text)
    assert module == Everything(Plain(5), (7,), ((3, 3), (1, 2)), 2.0, "10", True, 1000, nn.tanh)
    assert (type(module.gain), type(module.limit)) == (float, int)


def test_a_key_may_replace_only_the_defaults_of_an_object():
    assert resolve_module(Eyes(), {"width": "4"}) == resolve_module(Eyes(4), {})
    with pytest.raises(UserError, match=r"net\.width is 3, but would become 4"):
        resolve_module(Eyes(3), {"width": "4"})


def local_module():
    class Local(nn.Module):
        pass

    return Local()


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (Everything(activation=lambda x: x), "net.activation is .*lambda.*cannot hold"),
        (Everything(kernel_init=nn.initializers.normal()), "net.kernel_init is"),
        (Everything(anything=jnp.ones(2)), "net.anything is"),
        (Everything(anything="12"), "net.anything is '12', but would become 12"),
        (Everything(nn.Sequential([SHARED, SHARED])), "net.torso.layers.1 shares its weights"),
        (Everything(local_module()), "Local.*top level"),
        (local_module(), "Local could not be loaded"),
        (Plain().bind({}), "bound to weights"),
        (Leaky(input_scale=2.0), "net.input_scale is 2.0, but would become 1.0"),
        (nn.relu, "must be a flax.linen.Module"),
    ],
)
def test_what_cannot_be_saved_exactly_is_refused(module, cause):
    with pytest.raises(UserError, match=cause):
        resolve_module(module, {})
