"""A local run that was killed goes on from where it was."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import toy
from spa_nmt.backends.native.decoder import NativeDecoder
from spa_nmt.backends.torch.decoder import Decoder
from spa_nmt.cli.outputs import Output
from spa_nmt.common.errors import SpaError

pytestmark = pytest.mark.engine

STORED = Path(__file__).parents[1] / "formats"
BUNDLE = STORED / "v1" / "bundle"
LINES = list(dict.fromkeys(source for source, _ in toy.pairs(20, seed=4)))[:6]
KEPT = Path("out.jsonl.unfinished")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy.write_lines(tmp_path / "in.txt", LINES)


@pytest.fixture
def worked_on(monkeypatch):
    """Lists the sentences that a model really searches or scores."""
    sentences = []

    def counted(method):
        def count(self, sources, *arguments, **keywords):
            sentences.extend(sources)
            return method(self, sources, *arguments, **keywords)

        return count

    for backend in (NativeDecoder, Decoder):
        for name in ("_search", "_score"):
            monkeypatch.setattr(backend, name, counted(getattr(backend, name)))
    monkeypatch.setattr(Decoder, "_draw", counted(Decoder._draw))
    return sentences


@pytest.fixture
def fail(spa, monkeypatch):
    """Runs a command that fails just before its output would be there."""

    def no_space(self):
        raise SpaError("no space")

    def run(*command):
        with monkeypatch.context() as patch:
            patch.setattr(Output, "_refuse_new_gaps", no_space)
            assert spa(*command, "-o", "out.jsonl")[0] == 1

    return run


def test_a_run_goes_on_after_sigkill(spa, worked_on):
    command = ["translate", "-m", str(BUNDLE), "--buffer", "1", "--threads", "1"]
    killed = [sys.executable, "-m", "spa_nmt", *command, "-o", "out.jsonl"]
    with subprocess.Popen(killed, stdin=subprocess.PIPE, text=True) as process:
        print(*LINES[:4], sep="\n", file=process.stdin, flush=True)
        while not (KEPT.exists() and KEPT.read_text().count("\n") == 4):
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    KEPT.write_bytes(KEPT.read_bytes()[:-9])  # as if that had come while it was writing

    assert spa(*command, "-i", "in.txt", "-o", "out.jsonl")[0] == 0
    assert len(worked_on) == len(LINES) - 3
    assert Path("out.jsonl").read_text() == spa(*command, "-i", "in.txt", "--format", "jsonl")[1]
    assert [path.name for path in Path().glob("*out.jsonl*")] == ["out.jsonl"]


@pytest.mark.parametrize(
    ("bundle", "command"),
    [
        ("v1", "translate -i in.txt --backend torch --nbest 2 --repair"),
        ("v1", "translate -i in.txt --samples 3"),
        ("v1", "translate -i in.txt --dropout-samples 2"),
        ("v1", "score --source in.txt --translation in.txt"),
        ("v2", "translate -i in.txt --max-len-b 5"),  # which has a quality head
    ],
)
def test_kept_work_gives_the_very_same_rows(spa, fail, worked_on, bundle, command):
    command = [*command.split(), "-m", STORED / bundle / "bundle"]
    expected = spa(*command, "--format", "jsonl")[1]
    fail(*command)
    worked_on.clear()
    assert spa(*command, "-o", "out.jsonl")[0] == 0
    assert not worked_on
    assert Path("out.jsonl").read_text() == expected


@pytest.mark.parametrize("change", ["--beam 3", "--precision int8", "--backend torch", ""])
def test_kept_work_serves_no_other_settings_and_no_other_model(spa, fail, worked_on, change):
    shutil.copytree(BUNDLE, "bundle")
    command = ["translate", "-m", "bundle", "-i", "in.txt"]
    fail(*command)
    if not change:
        Path("bundle/calibration.json").unlink()
    worked_on.clear()
    assert "is not used" in spa(*command, *change.split(), "-o", "out.jsonl")[2]
    assert len(worked_on) >= len(LINES)
