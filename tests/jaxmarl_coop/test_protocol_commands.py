"""`adapt` and `transfer` as commands, with stand-ins for their training."""

import json
import os
import signal

import numpy as np
import pytest

from algorithms import modular
from algorithms._modular.protocols import Adaptation, Transfer
from jaxmarl_coop._display import plots
from jaxmarl_coop.cli import main
from tests.helpers import DATA

RUN = str(DATA / "run-v1-modular")


@pytest.mark.parametrize("command", ["adapt", "transfer"])
def test_a_signal_loses_nothing_and_seeds_that_agree_give_no_interval(
    command, tmp_path, monkeypatch, capsys
):
    def train(env, config, policies, *rest):
        os.kill(os.getpid(), signal.SIGTERM)
        if command == "adapt":
            return Adaptation(np.arange(2), np.ones((2, 1, 2)), [[x] for x in policies])
        return Transfer(*np.ones((3, 2)), policies)

    monkeypatch.setattr(modular, command, train)
    monkeypatch.setattr(plots, "mean_curves", lambda panels: b"")
    before = signal.signal(signal.SIGTERM, lambda *_: None)  # So that a fault does not end pytest.
    try:
        assert main([command, RUN, f"out={tmp_path}"]) == 128 + signal.SIGTERM
    finally:
        signal.signal(signal.SIGTERM, before)
    printed = capsys.readouterr()
    assert f"all results saved in {tmp_path}" in printed.err
    assert "95%" not in printed.out
    assert json.loads((tmp_path / f"{command}.json").read_text())["seeds"] == [0, 1]
    assert len(list(tmp_path.rglob("policy.safetensors"))) == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("adapt steps=100", "adapt_updates sets its length"),
        ("adapt seeds=5", "seeds would have no effect"),
        ("adapt regularizer=1", "no regulariser"),
        ("adapt games=4 adapt_games=8", "adapt_games takes its place"),
        ("transfer adapt_updates=3", "transfer_updates sets its length"),
        ("transfer freeze=task", "freeze would have no effect"),
    ],
)
def test_a_key_without_an_effect_is_refused(line, message, tmp_path, monkeypatch, capsys):
    command, *keys = line.split()
    monkeypatch.setattr(modular, command, lambda *_: pytest.fail("it trained"))
    assert main([command, RUN, *keys, f"out={tmp_path}"]) == 2
    assert message in capsys.readouterr().err
