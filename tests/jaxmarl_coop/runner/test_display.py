"""Progress on a stream that may go away, such as a terminal that is closed."""

import io
import os
import subprocess
import sys

import pytest

from jaxmarl_coop.runner.display import Display
from tests.helpers import ROOT

# It shows progress, waits until its terminal has gone, and then writes in every way again.
OUTLIVES = """
import sys, time
from jaxmarl_coop.runner.display import Display

display = Display(sys.stdout)
if sys.argv[1] == "bar":
    display.progress(1, 3, 0.5, 1.0, True)
display.say("ready")
sys.stdin.read()
if sys.argv[1] == "bar":
    time.sleep(0.7)  # The bar's own thread draws it twice a second.
display.progress(2, 3, 0.5, 1.0, True)
display.say("still here")
display.close()
Display(sys.stdout).say("and here")
"""


@pytest.mark.slow
@pytest.mark.parametrize("form", ["lines", "bar"])
def test_a_closed_terminal_harms_no_program_that_shows_progress(form):
    terminal, line = pytest.importorskip("pty").openpty()
    process = subprocess.Popen(
        [sys.executable, "-c", OUTLIVES, form],
        cwd=ROOT,
        env={k: v for k, v in os.environ.items() if k != "PYTHONUNBUFFERED"} | {"TERM": "xterm"},
        stdin=subprocess.PIPE,
        stdout=line,
        stderr=subprocess.PIPE,
        text=True,
    )
    os.close(line)
    with os.fdopen(terminal, "rb") as screen:
        assert any(b"ready" in shown for shown in screen)
    assert process.communicate(timeout=120)[1] == ""
    assert process.returncode == 0


def test_a_log_on_a_full_disk_loses_lines_until_there_is_room_again():
    class Full(io.StringIO):
        def write(self, text):
            if "lost" in text:
                raise OSError(28, "No space left on device")
            return super().write(text)

    display = Display(stream := Full())
    display.say("lost")
    display.say("kept")
    assert stream.getvalue().split() == ["kept"]
