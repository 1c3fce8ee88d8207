"""The driver on a real SLURM: batches, the cap on GPUs, adoption, failures and outages."""

import re
import signal
import subprocess
from itertools import pairwise

import pytest

import toy
from cluster import wait_for
from workspace import BIN, Workspace

pytestmark = [pytest.mark.driver, pytest.mark.slow]

STANDARD = "standard/seed1/train"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, warm_python):
    config = toy.tiny_config(compare=["standard"], seeds=2, engine={"device": "cpu"})
    config["training"]["epochs"] = 1
    space = Workspace(tmp_path_factory.mktemp("prepared"), config, python=warm_python)
    space.run("prepare")
    return space


@pytest.fixture
def space(prepared, tmp_path, cluster):
    space = prepared.copied_to(tmp_path / "experiment")
    space.variables = cluster.variables
    return space


@pytest.fixture
def snakemake(space):
    """Starts the plain command in the experiment's folder, and returns it and its log."""
    drivers = []

    def start(*arguments):
        log = space.folder / f"driver{len(drivers)}.log"
        command = [BIN / "snakemake", "--profile", "slurm", *arguments]
        with log.open("w") as stream:
            streams = {"stdout": stream, "stderr": subprocess.STDOUT}
            drivers.append(
                subprocess.Popen(command, cwd=space.folder, env=space.variables, **streams)
            )
        return drivers[-1], log

    yield start
    for driver in drivers:
        driver.kill()
        driver.wait()


def submitted_rules(cluster):
    return re.findall(r"Comment=rule_(\w+?)_wildcards", cluster.describe())


def block_gpus(cluster):
    """Returns the id of a job that keeps ours waiting."""
    blocker = cluster.submit("--partition=gpu", "--nodes=2", "--gpus=4", "--wrap=sleep 900")
    wait_for(lambda: blocker in cluster.queue("--states=RUNNING"))
    return blocker


def followed_job(space, cluster):
    """Waits until the driver has one job in the queue and on record, and returns its id."""
    (job,) = wait_for(lambda: cluster.queue("--states=PENDING"), 200)
    record = space.results / ".runs" / "submissions.json"
    wait_for(lambda: f'"slurm_id": "{job}"' in record.read_text())
    return job


def test_a_second_driver_adopts_within_the_cap_and_short_jobs_go_together(
    space, snakemake, cluster
):
    space.use_slurm_profile(resources={"gpu": 1})
    options = ["detection", "--set-resources", "train:gpu=0", "train:gres=gpu:1"]
    blocker = block_gpus(cluster)
    first, _ = snakemake(*options)
    training = followed_job(space, cluster)
    first.kill()
    first.wait()

    second, log = snakemake(*options)
    wait_for(lambda: f"Adopted SLURM job(s) {training}." in log.read_text())
    wait_for(lambda: "Finished jobid" in log.read_text())  # a local job, so it has been scheduling
    assert cluster.queue("--states=PENDING") == [training]
    cluster.call("scancel", blocker)
    assert second.wait(600) == 0, log.read_text()[-5000:]

    assert submitted_rules(cluster) == ["train_standard", "train_standard", "decode", "calibrate"]
    times = re.findall(r"SubmitTime=(\S+).*EndTime=(\S+).*Comment=rule_", cluster.describe())
    assert all(end <= next_start for (_, end), (next_start, _) in pairwise(times))
    assert "TresPerJob=gres:gpu:1" in cluster.describe().splitlines()[-1].replace("gres/", "gres:")
    for folder in ("logs", "benchmarks"):
        assert len(list(space.results.glob(f"{folder}/records/*"))) == 6
    assert space.table("detection") and not space.pending("detection")


def test_a_forced_job_replaces_the_one_in_the_queue(space, snakemake, cluster):
    space.use_slurm_profile()
    block_gpus(cluster)
    first, _ = snakemake(space.target(STANDARD))
    outdated = followed_job(space, cluster)
    first.kill()
    first.wait()
    snakemake("--force", space.target(STANDARD))
    wait_for(lambda: "JobState=CANCELLED" in cluster.describe(outdated))
    assert followed_job(space, cluster) != outdated


def test_a_real_failure_ends_the_driver_and_spares_the_rest_of_its_batch(space, cluster):
    space.run(space.target(STANDARD), space.target("standard/seed2/train"))
    broken = (space.results / "systems/standard/seed2/train").resolve() / "last.pt"
    broken.write_bytes(bytes(broken.stat().st_size))
    space.use_slurm_profile(retries=1)
    driver = cluster.submit("slurm/driver.sbatch", "quality", cwd=space.folder)
    wait_for(lambda: driver not in cluster.queue(), 600, 1)

    log = (space.folder / f"driver-{driver}.log").read_text()
    assert "JobState=FAILED" in cluster.describe(driver) and cluster.restarts(driver) == 0
    assert "Error: decode test with standard, seed 2" in log
    assert space.unfinished("quality")["decode"] == 1
    # The batch made progress. After that, the job had its first attempt and its one retry.
    assert submitted_rules(cluster) == ["decode"] * 3
    latest = space.results / "systems/standard/seed2/decode-test.log"
    attempts = sorted(latest.resolve().parent.iterdir())
    assert [attempt.name for attempt in attempts] == ["1.log", "2.log", "3.log"]
    assert [attempt.read_text().count("FAILED: ") for attempt in attempts] == [1, 1, 1]
    assert latest.samefile(attempts[-1])


@pytest.mark.parametrize("cluster", [2], indirect=True)
def test_the_driver_outlasts_an_outage_and_a_job_that_slurm_has_forgotten(
    space, snakemake, cluster
):
    space.use_slurm_profile()
    blocker = block_gpus(cluster)
    driver, log = snakemake(space.target(STANDARD))
    training = followed_job(space, cluster)
    with cluster.down():
        for _ in range(2):  # by then a poll of the driver's has failed too
            assert subprocess.run(["squeue"], env=cluster.variables, capture_output=True).returncode
    driver.send_signal(signal.SIGSTOP)
    cluster.call("scancel", blocker)
    wait_for(lambda: training not in cluster.queue("--states=all"), 300, 1)
    driver.send_signal(signal.SIGCONT)
    assert driver.wait(120) == 0, log.read_text()[-5000:]
    assert log.read_text().count("has been submitted") == 1


def test_a_job_that_its_partition_can_never_run_is_named(space, snakemake, cluster):
    space.use_slurm_profile()
    cluster.call("scontrol", "update", "PartitionName=gpu", "MaxTime=12:00:00")
    _, log = snakemake(space.target(STANDARD))
    warning = wait_for(lambda: re.search("SLURM will not start job .*", log.read_text()))[0]
    assert re.search(r"\(Partition\w+\)\. Lower the rule.s `runtime`", warning)
