"""Training on a real SLURM, disturbed in three ways, and the requests for GPUs that it makes."""

import re

import pytest

import toy
from cluster import wait_for

pytestmark = [pytest.mark.driver, pytest.mark.slow]

STANDARD = "standard/seed1/train"


def prepared(workspace, **training):
    """The pretend GPUs are asked for and granted, but the jobs compute on the CPU."""
    config = toy.tiny_config(compare=["standard"], engine={"device": "cpu"})
    config["training"] |= training
    space = workspace(config)
    space.use_slurm_profile(retries=0)
    space.run("prepare")
    return space


def test_training_that_makes_progress_survives_without_any_retries(workspace, cluster):
    space = prepared(workspace, epochs=24, save_minutes=0.02)
    target = space.target(STANDARD)
    driver = cluster.submit("slurm/driver.sbatch", target, cwd=space.folder)
    driver_log = space.folder / f"driver-{driver}.log"

    def save_times():
        return [path.stat().st_mtime_ns for path in space.results.glob("models/*/state.pt")]

    def job_that_saves():
        """Returns the id of the training job as soon as it has saved again."""
        before = save_times()
        wait_for(lambda: save_times() != before or driver not in cluster.queue(), 300)
        assert driver in cluster.queue(), driver_log.read_text()[-5000:]
        (job,) = cluster.queue("--partition=gpu", "--states=RUNNING")
        return job

    def release(job):
        """SLURM holds a requeued job back for a while."""
        wait_for(lambda: "JobState=PENDING" in cluster.describe(job))
        cluster.call("scontrol", "update", f"JobId={job}", "StartTime=now")

    cancelled = job_that_saves()
    cluster.call("scancel", cancelled)
    wait_for(lambda: cancelled not in cluster.queue())

    preempted = job_that_saves()
    node = cluster.call("squeue", "--noheader", "--format=%N", f"--jobs={preempted}")
    cluster.submit("--partition=urgent", f"--nodelist={node}", "--exclusive", "--wrap=true")
    wait_for(lambda: "JobState=PREEMPTED" in cluster.describe(preempted))
    wait_for(lambda: preempted not in cluster.queue())

    (space.folder / "config.yaml").write_text("name: edited-while-jobs-wait\n")
    requeued = job_that_saves()
    cluster.call("scontrol", "requeue", requeued)
    release(requeued)
    wait_for(lambda: driver not in cluster.queue(), 600, 1)

    log = driver_log.read_text()
    assert "JobState=COMPLETED" in cluster.describe(driver), log[-5000:]
    assert f"{preempted} is PREEMPTED. It made progress" in log and "trying to guess" not in log
    assert "Restarts=1" in cluster.describe(requeued)
    curves = space.read("models/standard-*/curves.json")
    numbers = [number for number, _, _ in curves["updates"]]
    assert numbers == list(range(len(numbers))) and curves["epochs"] == 24
    assert space.read("models/standard-*/result.json")["valid_nll"] < 1  # guessing gives over 4


def test_two_gpus_wait_for_one_node_and_gres_is_understood(workspace, cluster):
    space = prepared(workspace, epochs=1)
    space.variables = cluster.variables
    blockers = {
        node: cluster.submit(
            "--partition=gpu", f"--nodelist={node}", "--gpus=1", "--wrap=sleep 900"
        )
        for node in ("gpu1", "gpu2")
    }
    wait_for(lambda: len(cluster.queue("--states=RUNNING")) == 2)
    # A plain request for two GPUs is spread over both nodes, which must not happen to ours.
    spread = cluster.submit("--partition=gpu", "--gpus=2", "--wrap=true")
    wait_for(lambda: "NodeList=gpu[1-2]" in cluster.describe(spread))

    target = space.target("standard/seed1/decode-test")
    resources = ["train:gpu=2", "decode:gpu=0", "decode:gres=gpu:1"]
    driver = space.start("run", target, "--profile", "slurm", "--set-resources", *resources)

    def jobs_short_of_resources():
        return re.findall(r"(\d+) Resources", cluster.call("squeue", "--format=%i %r"))

    (training,) = wait_for(jobs_short_of_resources, 200)
    cluster.call("scancel", blockers["gpu2"])
    output, _ = driver.communicate()
    assert driver.returncode == 0, output[-5000:]
    assert " NodeList=gpu2 " in cluster.describe(training)
    decoding = cluster.describe().splitlines()[-1]
    assert re.search(r"TresPerNode=gres.gpu:1", decoding) and "TresPerJob" not in decoding
    (log,) = space.results.glob("logs/records/*.log")
    assert "was given a GPU, but engine.device is cpu" in log.read_text()
