"""Atomic writes, being told to stop, and language tags."""

import signal
import subprocess
import sys

import pytest

from spa_nmt.common.files import atomic, atomic_folder

pytestmark = pytest.mark.driver

WRITE_AND_WAIT = """
import sys, time
from pathlib import Path
from spa_nmt.cli.stopping import unwinding_on_termination
from spa_nmt.common import files

with unwinding_on_termination(), getattr(files, sys.argv[1])(Path(sys.argv[2])) as partial:
    partial.touch()
    print(flush=True)
    time.sleep(60)
"""


@pytest.mark.parametrize("writer", ["atomic", "atomic_folder"])
def test_sigterm_leaves_nothing_behind_and_still_ends_the_process(tmp_path, writer):
    command = [sys.executable, "-c", WRITE_AND_WAIT, writer, tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert [path.suffix for path in tmp_path.iterdir()] == [".partial"]
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_a_failed_write_keeps_the_old_file_and_the_old_folder(tmp_path):
    (tmp_path / "folder").mkdir()
    kept = tmp_path / "folder" / "file"
    kept.write_text("mine")
    with pytest.raises(KeyError), atomic(kept) as partial:
        partial.write_text("half")
        raise KeyError
    with pytest.raises(KeyError), atomic_folder(kept.parent) as partial:
        (partial / "file").write_text("half")
        raise KeyError
    assert sorted(tmp_path.rglob("*")) == [kept.parent, kept] and kept.read_text() == "mine"
