"""Kills, duplicates and failures, on the real workflow."""

import contextlib
import json
import os
import resource
import signal
from pathlib import Path

import pytest

import toy
from spa_nmt.pipeline.run.engine import engine_python
from workspace import RUN, Workspace, bundle_of, trainings

pytestmark = [pytest.mark.driver, pytest.mark.slow]

STANDARD = "standard/seed1/train"
STUDENT = "spa_laplace/seed1/train"


def config(**training):
    settings = toy.tiny_config(compare=["standard", "spa_laplace"])
    settings["training"] |= {"epochs": 3, "average": 2, "save_minutes": 0, **training}
    return settings


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, warm_python):
    space = Workspace(tmp_path_factory.mktemp("prepared"), config(), python=warm_python)
    space.run("prepare")
    return space


@pytest.fixture
def space(prepared, tmp_path):
    """An experiment whose corpus is ready, and in which nothing has been trained."""
    return prepared.copied_to(tmp_path / "experiment")


@pytest.fixture
def cold_space(space):
    """The same on the plain engine, where a job is a descendant of its driver."""
    space.python = None
    space.configure(space.config)
    return space


def job_processes(driver):
    """Returns the ids of the job processes that descend from this driver."""
    jobs = []
    pending = [driver.pid]
    while pending:
        process = Path("/proc", str(pending.pop()))
        with contextlib.suppress(OSError):  # it may have ended
            for children in process.glob("task/*/children"):
                pending += map(int, children.read_text().split())
            if b"spa_nmt.pipeline.stages" in (process / "cmdline").read_bytes():
                jobs.append(int(process.name))
    return jobs


def test_sigkill_at_every_stage_ends_with_the_weights_of_an_unbroken_run(space, tmp_path):
    unbroken = space.copied_to(tmp_path / "unbroken")
    unbroken.run(bundle_of("spa_laplace"))
    for folder, file in [
        ("models/standard-*", "epoch2.pt"),
        ("models/cycle2-*", "state.pt"),
        ("stores/*", ".predictions*"),
        ("models/laplace-*", "state.pt"),
    ]:
        space.kill_at(f"{folder}/{file}", bundle_of("spa_laplace"))
        assert not list(space.results.glob(f"{folder}/result.json"))
    assert space.states() == {"standard": "done", "spa_laplace": "failed"}

    assert "resuming after update" in space.run(bundle_of("spa_laplace"))
    assert space.checksum("spa_laplace") == unbroken.checksum("spa_laplace")
    for job in ("standard", "cycle2", "laplace"):
        curves = f"models/{job}-*/curves.json"
        assert space.read(curves)["updates"] == unbroken.read(curves)["updates"]
    (cost,) = space.read("models/standard-*/result.json")["spent"].values()
    assert cost["seconds"] == space.read("models/standard-*/curves.json")["seconds"]
    assert not list(space.results.rglob("*.partial"))
    killed, resumed = sorted(space.results.glob("logs/attempts/models/standard-*/*.log"))
    assert "standard, seed 1" in killed.read_text()
    assert ["resuming after" in log.read_text() for log in (killed, resumed)] == [False, True]


def test_a_job_that_outlives_its_driver_is_waited_for_and_not_repeated(cold_space):
    space = cold_space
    target = space.target(STANDARD)
    driver = space.run_until("models/standard-*/state.pt", target)
    orphans = job_processes(driver)
    for pid in orphans:
        os.kill(pid, signal.SIGSTOP)
    try:
        assert "Another run is working on" in space.run(target, succeeds=False)
        assert space.states() == {"standard": "running", "spa_laplace": "waiting"}
        driver.kill()
        driver.wait()
        second = space.start(*RUN, "--cores=1", target)
        assert any("Another job is working in" in line for line in second.stdout)
    finally:
        for pid in orphans:
            os.kill(pid, signal.SIGCONT)
    output, _ = second.communicate()
    assert second.returncode == 0 and "resuming" not in output
    numbers = [number for number, _, _ in space.read("models/standard-*/curves.json")["updates"]]
    assert numbers == list(range(len(numbers)))


def test_two_ranks_keep_the_effective_batch_and_train_the_same_student(space):
    """Batches of 40 make 15 of the 600 pairs, so the second rank ends each epoch on a filler."""
    batches = {"batch_tokens": 4000, "max_tokens": 2000, "fairseq_args": ["--batch-size", "40"]}
    settings = config(epochs=1, average=1, save_minutes=15, **batches)
    settings["model"]["dropout"] = 0.0
    settings["students"]["epochs"] = 3
    settings["systems"]["snapshot_ensemble"] = {"members": 1}
    curves = []
    for ranks in (1, 2):
        space.configure(settings | {"engine": {"cpu_ranks": ranks}})
        space.run("--force", space.target(STUDENT))
        curves.append(space.read("models/laplace-*/curves.json"))
    alone, together = curves
    assert space.read("corpus/data-bin-*/result.json")["sentences"] == 600
    assert (alone["ranks"], together["ranks"], len(together["updates"])) == (1, 2, 3 * 8)
    assert together["devices"] == alone["devices"]  # or the tables would warn of mixed devices
    for expected, update in zip(alone["updates"], together["updates"], strict=True):
        assert update == pytest.approx(expected, rel=2e-3)


def test_a_loss_that_is_not_finite_is_named_on_the_terminal(space):
    space.configure(config(lr=1e30))
    output = space.run(space.target(STUDENT), succeeds=False)
    assert "Error: standard, seed 1: The loss or its gradient is not finite at update" in output
    assert trainings(space.unfinished("quality")) == 4
    assert space.states() == {"standard": "failed", "spa_laplace": "waiting"}


def test_a_gpu_that_cannot_be_used_stops_the_job(space):
    space.configure(config() | {"engine": {"device": "cuda", "python": str(engine_python())}})
    assert "A GPU was asked for, but torch" in space.run(space.target(STANDARD), succeeds=False)


def test_a_full_disk_leaves_nothing_that_looks_finished(cold_space):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (250_000, 250_000))

    target = cold_space.target(STANDARD)
    driver = cold_space.start(*RUN, "--cores=1", target, preexec_fn=limit_file_size)
    assert "state.pt: the disk or your quota is full" in driver.communicate()[0]
    assert {path.name for path in cold_space.results.glob("models/*/*")} <= {"job.json", ".lock"}


def test_state_from_other_inputs_is_never_resumed(space):
    target = space.target(STANDARD)
    space.kill_at("models/standard-*/state.pt", target)
    (corpus,) = space.results.glob("corpus/data-bin-*/result.json")
    corpus.write_text(json.dumps(json.loads(corpus.read_text()) | {"stamp": "of other text"}))
    output = space.run(target)
    assert "epoch 1/3" in output and "resuming" not in output
