"""The lock on a run folder."""

import errno
import subprocess
import sys

import pytest

from jaxmarl_coop import UserError
from jaxmarl_coop.runner.folder import RunFolder

HOLDS = "import filelock, sys\nwith filelock.FileLock(sys.argv[1]): input('locked\\n')"


def test_a_lock_keeps_others_out_until_its_process_is_killed(tmp_path):
    command = [sys.executable, "-c", HOLDS, tmp_path / ".lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        for _ in range(2):  # A refusal must leave the holder's file in place.
            with pytest.raises(UserError, match="another process"), RunFolder(tmp_path).locked():
                pass
        holder.kill()
    with RunFolder.new(str(tmp_path), "").claimed():
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_refuses_no_run(tmp_path, monkeypatch, number):
    def flock(*_):
        raise OSError(number, "no locks")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    (tmp_path / ".lock").write_text("1\nanother-host\n")
    with RunFolder(tmp_path).claimed():
        RunFolder(tmp_path).write_file("result", b"")
    assert [path.name for path in tmp_path.iterdir()] == ["result"]


def test_a_new_folder_is_kept_only_if_it_has_got_a_file(tmp_path):
    for name, files in (("empty", {}), ("used", {"result": b""})):
        RunFolder(tmp_path / name).fill(files)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["result", "used"]
