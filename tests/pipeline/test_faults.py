"""Kills, duplicates and failures, on the real workflow."""

import contextlib
import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

import toy
from cluster import wait_for
from spa_nmt.pipeline.run.engine import engine_python
from workspace import Workspace

pytestmark = [pytest.mark.driver, pytest.mark.slow]

STUDENT = "results/toy/bundles/spa_laplace/seed1/bundle.json"


def config(**training):
    settings = toy.tiny_config(compare=["spa_laplace"])
    settings["training"] |= {"epochs": 3, "average": 2, "save_minutes": 0, **training}
    return settings


def workers(driver):
    """The job processes that this driver started."""
    found, pending = [], [driver.pid]
    while pending:
        with contextlib.suppress(OSError):
            process = Path("/proc", str(pending.pop()))
            pending += [
                int(pid)
                for task in process.glob("task/*/children")
                for pid in task.read_text().split()
            ]
            if b"spa_nmt.pipeline.stages" in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found


def start_until(space, pattern, *arguments):
    """Runs the workflow until a file appears."""
    driver = space.start(
        "run", "--cores=1", *arguments, start_new_session=True, stdout=subprocess.DEVNULL
    )
    wait_for(lambda: list(space.results.glob(pattern)) or driver.poll() is not None, 300, 0.003)
    assert driver.poll() is None
    return driver


def states(space):
    return [line.split("|")[3].strip() for line in space.command("status").splitlines()[4:]]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("unbroken"), config())
    space.run(STUDENT)
    return space


def test_sigkill_at_every_stage_ends_with_the_weights_of_an_unbroken_run(unbroken, tmp_path):
    space = Workspace(tmp_path, config())
    stages = [
        "models/standard-*/epoch2.pt",
        "models/cycle2-*/state.pt",
        "stores/*/.predictions*",
        "models/laplace-*/state.pt",
    ]
    for pattern in stages:
        driver = start_until(space, pattern, STUDENT)
        os.killpg(driver.pid, signal.SIGKILL)
        driver.wait()
        assert not list(space.results.glob(f"{pattern.rpartition('/')[0]}/result.json"))
    assert states(space) == ["failed"]
    assert "resuming after update" in space.run(STUDENT)
    assert space.checksum("spa_laplace") == unbroken.checksum("spa_laplace")
    for job in ("standard", "cycle2", "laplace"):
        ours, theirs = (one.read(f"models/{job}-*/curves.json") for one in (space, unbroken))
        assert ours["updates"] == theirs["updates"]
    spent = space.read("models/standard-*/result.json")["spent"]
    assert [cost["seconds"] for cost in spent.values()] == [
        space.read("models/standard-*/curves.json")["seconds"]
    ]
    assert not list(space.results.rglob("*.partial"))


def test_a_job_that_outlives_its_driver_is_waited_for_and_not_repeated(tmp_path):
    space = Workspace(tmp_path, config() | {"compare": ["standard", "spa_laplace"]})
    target = "results/toy/bundles/standard/seed1/bundle.json"
    driver = start_until(space, "models/standard-*/state.pt", target)
    orphans = workers(driver)
    for pid in orphans:
        os.kill(pid, signal.SIGSTOP)
    try:
        assert "Another run is working on" in space.run(target, succeeds=False)
        assert states(space) == ["running", "waiting"]
        driver.kill()
        driver.wait()
        second = space.start("run", "--cores=1", target)
        assert any("Another job is working in" in line for line in second.stdout)
    finally:
        for pid in orphans:
            os.kill(pid, signal.SIGCONT)
    output, _ = second.communicate()
    assert second.returncode == 0 and "resuming" not in output
    numbers = [update[0] for update in space.read("models/standard-*/curves.json")["updates"]]
    assert numbers == list(range(len(numbers)))


def test_two_ranks_keep_the_effective_batch_and_train_the_same_student(tmp_path):
    curves = []
    for ranks in (1, 2):
        settings = config(epochs=1, average=1, max_tokens=150, save_minutes=15) | {
            "engine": {"cpu_ranks": ranks}
        }
        settings["model"]["dropout"], settings["systems"]["snapshot_ensemble"] = 0.0, {"members": 1}
        space = Workspace(tmp_path / str(ranks), settings)
        space.run(STUDENT)
        curves.append(space.read("models/laplace-*/curves.json"))
    assert [own["ranks"] for own in curves] == [1, 2]
    for one, two in zip(*(own["updates"] for own in curves), strict=True):
        assert two == pytest.approx(one, rel=2e-3)


def test_a_loss_that_is_not_finite_is_named_on_the_terminal(unbroken):
    unbroken.configure(config(lr=1e30))
    output = unbroken.run("quality", succeeds=False)
    assert "Error: standard, seed 1: The loss or its gradient is not finite at update" in output
    assert unbroken.trainings("quality") == 4
    unbroken.configure(config(lr=1e30) | {"compare": ["standard", "spa_laplace"]})
    assert states(unbroken) == ["failed", "waiting"]


def test_a_gpu_that_cannot_be_used_stops_the_job(unbroken):
    python = engine_python()
    unbroken.configure(config(epochs=2) | {"engine": {"device": "cuda", "python": str(python)}})
    assert "A GPU was asked for, but torch" in unbroken.run("quality", succeeds=False)


def test_a_full_disk_leaves_nothing_that_looks_finished(tmp_path):
    space = Workspace(tmp_path, config(epochs=1))
    space.run("prepare")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (250_000, 250_000))

    driver = space.start("run", "--cores=1", STUDENT, preexec_fn=limit_file_size)
    assert "state.pt: the disk or your quota is full" in driver.communicate()[0]
    assert {path.name for path in space.results.glob("models/*/*")} <= {"job.json", ".lock"}


def test_state_from_other_inputs_is_never_resumed(tmp_path):
    space = Workspace(tmp_path, config())
    driver = start_until(space, "models/standard-*/state.pt", STUDENT)
    os.killpg(driver.pid, signal.SIGKILL)
    driver.wait()
    (corpus,) = space.results.glob("corpus/data-bin-*/result.json")
    corpus.write_text(
        json.dumps({**json.loads(corpus.read_text()), "stamp": "made again, differently"})
    )
    assert "resuming" not in space.run("results/toy/bundles/standard/seed1/bundle.json")
