"""The packages installed outside the checkout, from a wheel and from a git address."""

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
README_EXAMPLE = re.compile(
    r"    \./try (?P<arguments>.*)\n(?:.*\n)*?    (?P<translation>Das .*)\n"
)
TRANSLATE_WITHOUT_A_COMPILER = """
import json, os, sys, spa_nmt
os.environ.update(CC="false", SPA_CACHE="empty")
translator = spa_nmt.Translator.load("bundle", backend="native")
(row,) = translator.translate(["the dog sees the cat."])
print(json.dumps([row.to_dict(), list(sys.modules)]))
"""


def call(*command, **options):
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, env=VARIABLES, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


class Environment:
    """An empty virtual environment, which borrows the tests' own pip."""

    def __init__(self, folder):
        call(sys.executable, "-m", "venv", "--without-pip", folder)
        self.python = folder / "bin" / "python"
        self.spa = folder / "bin" / "spa"

    def pip(self, *arguments):
        return call(sys.executable, "-m", "pip", "--python", self.python, *arguments)

    def install(self, *arguments):
        pins = [f"--constraint={ROOT / 'envs' / name}" for name in ("driver.txt", "translate.txt")]
        self.pip("install", "--no-compile", *pins, *arguments)  # most modules are never imported


@pytest.fixture
def clone(tmp_path):
    """A git repository with the checkout's files."""
    folder = tmp_path / "clone"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "results", "__pycache__"))
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    call("git", "init", cwd=folder)
    call("git", "add", ".", cwd=folder)
    call("git", *author, "commit", "-m", "Test", cwd=folder)
    return folder


def test_the_workflow_from_a_git_address_and_then_a_bundle_from_a_wheel(
    tmp_path, clone, warm_python
):
    """The two share an environment, since installing the workflow's libraries takes so long."""
    environment = Environment(tmp_path / "venv")
    environment.install(f"git+{clone.as_uri()}")
    shutil.rmtree(clone)
    check_the_minimal_config_runs(environment, tmp_path / "minimal", warm_python)

    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    environment.pip("uninstall", "--yes", "spa-nmt")
    environment.install(f"{wheel}[translate]")
    check_a_plain_checkpoint_becomes_a_bundle(environment, tmp_path / "plain", warm_python)


def check_the_minimal_config_runs(environment, folder, warm_python):
    space = Workspace(folder, toy.minimal_config(), environment.spa, warm_python)
    toy.write_corpus(space.folder, train=60)
    assert "spa_laplace " in space.run("--config", "compare=[spa_laplace]")
    assert {row["system"] for row in space.table("detection")} == {"spa_laplace", "trivial"}
    assert "# Config reference" in space.command("docs", "config")
    # With no torch beside it, the command hands over to the engine.
    bundle = "results/toy/bundles/spa_laplace/seed1"
    space.command("translate", "-m", bundle, "-i", "test.en", "-o", "out.de")
    assert len((space.folder / "out.de").read_text().splitlines()) == 25


def check_a_plain_checkpoint_becomes_a_bundle(environment, folder, warm_python):
    call(engine_python(), plain_fairseq.__file__, folder, "post")
    config = toy.minimal_config() | {
        "pretrained": {
            "checkpoints": ["post/checkpoint_last.pt"],
            "dictionaries": "data-bin",
            "bpe_codes": "codes",
        },
        "compare": ["spa_laplace"],
        "tables": ["quality"],
        "students": {"epochs": 1},
        "systems": {"snapshot_ensemble": {"members": 2}},
    }
    space = Workspace(folder, config, environment.spa, warm_python)
    output = space.run()
    assert "BLEU on test" in output
    assert "Training time" not in output  # it is relative to the checkpoint's, which is unknown
    trained = sorted(path.name.split("-")[0] for path in space.results.glob("models/*"))
    assert trained == ["cycle1", "cycle2", "laplace"]

    shutil.copytree(space.results / "bundles" / "spa_laplace" / "seed1", folder.parent / "bundle")
    shutil.rmtree(folder)
    printed = call(environment.python, "-c", TRANSLATE_WITHOUT_A_COMPILER, cwd=folder.parent)
    row, modules = json.loads(printed)
    assert row["translation"].startswith("die ")
    assert row["knowledge_uncertainty"] > 0 and row["flagged"] is not None
    assert not {"fairseq", "snakemake", "rattler", "h5py", "torch"} & set(modules)


def test_the_light_package_runs_the_readmes_first_example_from_a_git_address_and_a_wheel(
    tmp_path, clone
):
    example = README_EXAMPLE.search((ROOT / "README.md").read_text())
    environment = Environment(tmp_path / "venv")
    address = f"git+file://localhost{clone}#subdirectory=deploy"  # Older pips want a host's name.
    environment.install(f"spa-nmt-translate[serve] @ {address}")
    assert not {"torch", "matplotlib"} & set(environment.pip("list").split())
    toy.write_lines(tmp_path / "in.tsv", ["en\tde", "Enable sound\tTon deaktivieren"])
    reviewed = call(environment.spa, "review", "in.tsv", "--format", "jsonl", cwd=tmp_path)
    assert json.loads(reviewed)["needs_review"]

    environment.install("spa-nmt-translate[translate]")  # as the message for a missing extra says
    assert not {"snakemake", "py-rattler", "mtdata", "h5py"} & set(environment.pip("list").split())
    environment.pip("wheel", "--no-deps", "-w", tmp_path, clone / "deploy")
    shutil.rmtree(clone)

    command = [environment.spa, "try", *shlex.split(example["arguments"])]
    from_git = call(*command, cwd=tmp_path)
    assert from_git.startswith(f"{example['translation']}\n  doubtful: ")
    environment.install("--force-reinstall", "--no-deps", *tmp_path.glob("*.whl"))
    assert call(*command, cwd=tmp_path) == from_git
    refusal = subprocess.run([environment.spa, "plan"], capture_output=True, text=True)
    assert "needs the package spa-nmt" in refusal.stderr
