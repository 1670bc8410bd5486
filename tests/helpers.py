import os
import subprocess
import sys
import types
from pathlib import Path

import jax
import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
SEEDS = (301, 302, 303)  # For tests of learning. No setting may be tuned on them.

# The smallest run that still does everything. Tests share it, and so its compiled program.
SMALL_RUN = {
    "env": "tests.toy_games:Recall",
    "width": 8,
    "games": 8,
    "rollout_length": 4,
    "gradient_steps": 1,
    "batch_size": 4,
    "capacity": 64,
    "warmup": 0,
    "steps": 640,
    "reports": 4,
    "eval_games": 1000,
    "devices": 1,
}

cpu_only = pytest.mark.skipif(
    "__import__('jax').default_backend() != 'cpu'", reason="needs CPU devices or their exactness"
)


def words(values):
    return [f"{key}={value}" for key, value in values.items()]


def python(*arguments, cwd=ROOT):
    command = [sys.executable, *map(str, arguments)]
    found = os.environ | {"PYTHONPATH": str(ROOT)}  # also where the project is not installed
    return subprocess.run(command, cwd=cwd, env=found, capture_output=True, text=True, timeout=600)


def untraced(run, **_):
    """Stands in for `batches.trace`, in tests of what happens around a program."""
    from jaxmarl_coop.runner import batches

    return batches.Traced(run, types.SimpleNamespace(devices=1), batches._digests(run))


def raw(tree):
    """NumPy leaves, with keys as their bits."""

    def convert(x):
        is_key = jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)
        return np.asarray(jax.random.key_data(x) if is_key else x)

    return jax.tree.map(convert, tree)


def assert_same(a, b):
    jax.tree.map(np.testing.assert_array_equal, raw(a), raw(b))


def train_each(learner):
    """The state of each of `SEEDS` after all of the configuration's steps, from one program."""

    @jax.jit
    def run(key):
        updates = learner.config.steps // learner.steps_per_update
        return jax.lax.scan(lambda s, _: learner.update(s), learner.init(key), length=updates)[0]

    return [run(jax.random.key(seed)) for seed in SEEDS]


def seeds_of(learner, count, seed=0):
    """The policy of each of `count` seeds drawn from `seed`, and their [seeds, updates] metrics."""

    def run(key):
        updates = learner.config.steps // learner.steps_per_update
        state, metrics = jax.lax.scan(
            lambda s, _: learner.update(s), learner.init(key), length=updates
        )
        return learner.policy(state), metrics

    policies, metrics = raw(jax.jit(jax.vmap(run))(jax.random.split(jax.random.key(seed), count)))
    return [jax.tree.map(lambda x, i=i: x[i], policies) for i in range(count)], metrics
