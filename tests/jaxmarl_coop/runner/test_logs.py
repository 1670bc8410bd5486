import json

import pytest

from jaxmarl_coop import resume, train
from jaxmarl_coop.runner.folder import RunFolder
from tests.helpers import SMALL_RUN

pytestmark = [pytest.mark.slow, pytest.mark.peers]


def scores(folder):
    return [(row["step"], pytest.approx(row["score"])) for row in RunFolder(folder).read_metrics()]


def test_tensorboard_s_events_hold_every_report_once(tmp_path):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    train("r2d2", SMALL_RUN | {"log": "tensorboard", "out": str(tmp_path)})
    resume(tmp_path, 960)
    events = reader.EventAccumulator(str(tmp_path / "tensorboard"), {"tensors": 0}).Reload()
    logged = [(x.step, x.tensor_proto.float_val[0]) for x in events.Tensors("score")]
    assert logged == scores(tmp_path)
    assert "loss" in events.Tags()["tensors"]


def test_wandb_s_offline_file_holds_every_report(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path))
    wandb = pytest.importorskip("wandb")
    from wandb.proto.wandb_internal_pb2 import Record

    train("r2d2", SMALL_RUN | {"log": "wandb", "out": str(tmp_path / "run")})
    wandb.teardown()
    (file,) = (tmp_path / "run" / "wandb").glob("offline-run-*/*.wandb")
    # After a header of 7 bytes, each record has a checksum, its length and a type.
    content, logged = file.read_bytes()[7:], []
    while content:
        end = 7 + int.from_bytes(content[4:6], "little")
        items, content = Record.FromString(content[7:end]).history.item, content[end:]
        if row := {x.key or x.nested_key[0]: json.loads(x.value_json) for x in items}:
            logged.append((row["step"], row["score"]))
    assert logged == scores(tmp_path / "run")
