"""Signals that this process sends to itself."""

import signal

import pytest

from jaxmarl_coop.runner.stopping import deferred_signals


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="there is no SIGHUP")
@pytest.mark.parametrize("nohup", [False, True])
def test_a_hangup_stops_a_run_unless_it_was_started_under_nohup(nohup):
    before = signal.SIG_IGN if nohup else lambda *_: None
    original = signal.signal(signal.SIGHUP, before)
    try:
        with deferred_signals() as signals:
            signal.raise_signal(signal.SIGHUP)
        assert signals == ([] if nohup else [signal.SIGHUP])
        assert signal.getsignal(signal.SIGHUP) is before
    finally:
        signal.signal(signal.SIGHUP, original)
