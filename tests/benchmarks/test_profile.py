import json

import jax
import jax.numpy as jnp
import pytest

from benchmarks import hlo, profile
from jaxmarl_coop.cli import run_command
from tests.helpers import SMALL_RUN, cpu_only, words


@cpu_only
def test_products_are_counted_once_and_belong_to_the_innermost_stage():
    def work(a, b):
        with jax.named_scope("sampling"), jax.named_scope("gradient"):
            return a.T @ b

    text = jax.jit(work).lower(jnp.ones((50, 30)), jnp.ones((50, 70))).compile().as_text()
    found = [x for x in hlo.operations(text).values() if x.kind == "dot"]
    assert [(x.stage, x.flops) for x in found] == [("gradient", 2 * 50 * 30 * 70)]


@cpu_only
@pytest.mark.slow
def test_every_stage_is_seen_and_the_replay_buffer_is_never_copied(capsys):
    assert run_command(profile.command, [*words(SMALL_RUN), "side=8", "updates=1", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert all(result["shares"][x] > 0 for x in ("stepping", "acting", "sampling", "gradient"))
    assert sum(result["shares"].values()) == pytest.approx(1)
    assert result["replay_copies_per_update"] == 0
    assert result["flops_per_update"] > 0
