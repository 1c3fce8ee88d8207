import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest

import plain_fairseq
import spa_nmt
from spa_nmt.cli.main import main
from spa_nmt.common.progress import log


@pytest.fixture(scope="session", autouse=True)
def package_on_the_path():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(spa_nmt.__file__).parents[1]))
        patch.delenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", raising=False)
        yield


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """A folder with the toy corpus, its data-bin and codes, and three models from fairseq-train."""
    folder = tmp_path_factory.mktemp("plain")
    done = subprocess.run(
        [sys.executable, plain_fairseq.__file__, folder, *plain_fairseq.MODELS],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="session")
def export(plain):
    def run(output, *checkpoints, options=()):
        paths = [plain / name / "checkpoint_last.pt" if isinstance(name, str) else name for name in checkpoints]
        files = ["--checkpoint", *paths, "--dictionaries", plain / "data-bin", "--bpe-codes", plain / "codes"]
        return main(
            list(
                map(
                    os.fspath,
                    ["export", *files, "--source-lang", "en", "--target-lang", "DE", "-o", output, *options],
                )
            )
        )

    return run


@pytest.fixture(scope="session")
def bundles(export, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    for name in (*plain_fairseq.MODELS, "pre+post+learned"):
        assert export(folder / name, *name.split("+")) == 0
    return folder


@pytest.fixture(scope="session")
def student(plain, export, bundles):
    """The pre-norm model with a random scale head, as a Laplace student."""
    import torch

    from spa_nmt.models.checkpoint import load_checkpoint, save_checkpoint

    torch.manual_seed(0)
    checkpoint = load_checkpoint(plain / "pre" / "checkpoint_last.pt")
    shape = checkpoint.weights["encoder.embed_tokens.weight"].shape
    checkpoint.student = "laplace"
    checkpoint.weights["decoder.scale_head.weight"] = 0.05 * torch.randn(shape)
    checkpoint.weights["decoder.scale_head.bias"] = torch.full(shape[:1], -1.0)
    save_checkpoint(plain / "student.pt", checkpoint)
    assert export(bundles / "student", plain / "student.pt") == 0
    return bundles / "student"


@pytest.fixture
def spa(capsys, caplog, monkeypatch):
    """Runs a command here. Gives its status, output and messages."""
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    caplog.set_level(logging.INFO)

    def run(*arguments):
        caplog.clear()
        status = main(list(map(str, arguments)))
        output, errors = capsys.readouterr()
        return status, output, errors + caplog.text

    return run
