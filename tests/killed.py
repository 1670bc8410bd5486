"""Killing a chain of runs in the middle of one stage."""

import pytest

import jaxmarl_coop
from jaxmarl_coop.runner.loop import Loop


def train_until_killed(algorithm, values, stage):
    """Train a chain, and interrupt it once the stage of that name has made some updates."""
    report = Loop._report

    def die_in_the_stage(loop, parts):
        if parts[0].folder.path.name == stage and loop.progress.updates > 1:
            raise KeyboardInterrupt
        report(loop, parts)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Loop, "_report", die_in_the_stage)
        jaxmarl_coop.train(algorithm, values)
