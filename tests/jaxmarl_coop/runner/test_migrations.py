import jax
import numpy as np
import optax
import pytest

from algorithms import modular
from jaxmarl_coop._io.tensor_file import load_arrays
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.program import AXIS, Program
from jaxmarl_coop.runner.run import resolve
from tests.helpers import DATA

OLD = "model/optimizer/1/inner_states/{}/inner_state/0/mu/params/partners/policy_2/{}"


def test_a_checkpoint_whose_stacked_layers_had_the_wrong_optimisers_keeps_its_momentum():
    folder = RunFolder(DATA / "run-v1-muon")
    run = resolve("modular", {"config": str(folder.path / "config.yaml")})
    program = Program(modular.build(run.env, run.config, AXIS), run.seeds, 1)
    state = folder.checkpoint.take(program.shapes)
    stored = load_arrays(folder.checkpoint.file, "checkpoint", 1)[1]
    sides = state.model.optimizer[1].inner_states

    def layer(side, moment):
        return optax.tree.get(sides[side], moment)["params"]["partners"]["policy_2"]

    kernel, bias = stored[OLD.format("adam", "kernel")], stored[OLD.format("muon", "bias")]
    np.testing.assert_array_equal(layer("muon", "mu")["kernel"], kernel)
    np.testing.assert_array_equal(layer("adam", "mu")["bias"], bias)

    # Adam's next step on the biases is of its usual size: less than the rate, but not nothing.
    adam = jax.tree.map(lambda x: x[0, 0], sides["adam"].inner_state[0])
    step, _ = jax.jit(optax.scale_by_adam().update)(optax.tree.zeros_like(adam.mu), adam)
    assert np.abs(step["params"]["partners"]["policy_2"]["bias"]).max() == pytest.approx(0.5, 0.9)
