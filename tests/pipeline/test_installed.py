"""The package installed outside the checkout, from a wheel and from a git address."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

import plain_fairseq
import toy
from spa_nmt.pipeline.run.engine import engine_python
from workspace import ROOT, Workspace

pytestmark = [pytest.mark.driver, pytest.mark.slow]

VARIABLES = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def call(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=VARIABLES, **options
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def install(folder, requirement):
    call(sys.executable, "-m", "venv", folder)
    call(
        folder / "bin" / "pip",
        "install",
        "--no-compile",  # most of torch is never imported
        "--constraint",
        ROOT / "envs" / "driver.txt",
        "--constraint",
        ROOT / "envs" / "translate.txt",
        requirement,
    )
    return folder / "bin"


def repository(tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "results", "__pycache__"))
    for arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-m", "Test"],
    ):
        call("git", *arguments, cwd=clone)
    return clone


def test_the_minimal_config_from_a_git_address(tmp_path):
    clone = repository(tmp_path)
    programs = install(tmp_path / "venv", f"git+{clone.as_uri()}")
    shutil.rmtree(clone)
    space = Workspace(tmp_path / "work", toy.minimal_config(), programs / "spa")
    toy.write_corpus(space.folder, train=60)
    assert "spa_laplace " in space.run("--config", "compare=[spa_laplace]") and space.table(
        "detection"
    )
    assert "# Config reference" in space.command("docs", "config")
    # With no torch beside it, the command hands over to the engine.
    space.command(
        "translate", "-m", "results/toy/bundles/spa_laplace/seed1", "-i", "test.en", "-o", "out.de"
    )
    assert len((space.folder / "out.de").read_text().splitlines()) == 25


def test_a_plain_checkpoint_becomes_a_bundle_that_needs_no_fairseq(tmp_path):
    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    programs = install(tmp_path / "venv", f"{wheel}[translate]")
    call(engine_python(), plain_fairseq.__file__, tmp_path / "work", "post")
    pretrained = {
        "checkpoints": ["post/checkpoint_last.pt"],
        "dictionaries": "data-bin",
        "bpe_codes": "codes",
    }
    config = {
        **toy.minimal_config(),
        "pretrained": pretrained,
        "compare": ["spa_laplace"],
        "students": {"epochs": 1},
    }
    space = Workspace(
        tmp_path / "work",
        config | {"systems": {"snapshot_ensemble": {"members": 2}}},
        programs / "spa",
    )
    output = space.run()
    assert (
        "BLEU on test" in output and "Training time" not in output
    )  # the checkpoint's own is unknown
    assert sorted(path.name.split("-")[0] for path in space.results.glob("models/*")) == [
        "cycle1",
        "cycle2",
        "laplace",
    ]
    shutil.copytree(space.results / "bundles" / "spa_laplace" / "seed1", tmp_path / "bundle")
    shutil.rmtree(space.folder)
    program = (
        "import json, os, sys, spa_nmt\n"
        "os.environ.update(CC='false', SPA_CACHE='empty')\n"
        "(row,) = spa_nmt.Translator.load('bundle', backend='native').translate(['the dog sees the cat.'])\n"
        "print(json.dumps([row.to_dict(), list(sys.modules)]))"
    )
    row, modules = json.loads(call(programs / "python", "-c", program, cwd=tmp_path))
    assert (
        row["translation"].startswith("die ")
        and row["knowledge_uncertainty"] > 0
        and row["flagged"] is not None
    )
    assert not {"fairseq", "snakemake", "rattler", "h5py", "torch"} & set(modules)


def test_the_light_package_runs_the_readmes_first_example_from_a_git_address_and_a_wheel(tmp_path):
    command, expected = re.search(
        r"    \./try (.*)\n(?:.*\n)*?    (Das .*)\n", (ROOT / "README.md").read_text()
    ).groups()
    clone = repository(tmp_path)
    programs = install(tmp_path / "venv", f"git+{clone.as_uri()}#subdirectory=deploy")
    assert not {"snakemake", "py-rattler", "mtdata", "h5py"} & set(
        call(programs / "pip", "list").split()
    )
    call(programs / "pip", "wheel", "--no-deps", "-w", tmp_path, clone / "deploy")
    shutil.rmtree(clone)
    first = call(programs / "spa", "try", *shlex.split(command), cwd=tmp_path)
    call(programs / "pip", "install", "--force-reinstall", "--no-deps", *tmp_path.glob("*.whl"))
    assert first == call(programs / "spa", "try", *shlex.split(command), cwd=tmp_path)
    assert first.startswith(f"{expected}\n  doubtful: ")
    assert (
        "needs the package spa-nmt"
        in subprocess.run([programs / "spa", "plan"], capture_output=True, text=True).stderr
    )
