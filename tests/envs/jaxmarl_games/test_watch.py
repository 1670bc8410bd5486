"""`watch` draws JaxMARL's games with its own renderers."""

import json

import numpy as np
import pytest
from PIL import Image, ImageSequence

from jaxmarl_coop.cli import main

pytestmark = [pytest.mark.peers, pytest.mark.slow]
long = pytest.mark.long


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:max_dist_to_goal")
@pytest.mark.parametrize(
    "words",
    [
        "MPE_simple_speaker_listener_v4",
        pytest.param("HeuristicEnemySMAX env.map=3m", marks=long),
        pytest.param("overcooked", marks=long),
        pytest.param("overcooked_v2", marks=long),
        pytest.param("jaxnav env.act_type=Discrete env.lidar_num_beams=4", marks=long),
    ],
)
def test_the_animation_moves(words, tmp_path, capsys):
    keys = f"env=jaxmarl:{words} env.cut_after=5 frames=3 out={tmp_path}".split()
    assert main(["watch", "random", *keys, "--json"]) == 0
    with Image.open(json.loads(capsys.readouterr().out)["files"][0]) as image:
        frames = [np.array(frame.convert("RGB"))[22:] for frame in ImageSequence.Iterator(image)]
    assert len(frames) == 4 and (frames[0] != frames[-1]).any()
    assert "step 5\nscore " in (tmp_path / "game.txt").read_text()
