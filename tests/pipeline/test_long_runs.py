"""A run that outlasts the time limits of its training and of its driver, on a real SLURM."""

import re

import pytest

import toy
from cluster import wait_for

pytestmark = [pytest.mark.driver, pytest.mark.slow]

# While the file is there, each of the 69 updates sleeps for 6 seconds, which outlasts three limits.
SLOW_STUDENT = """
import os
import time

from spa_nmt.students import Student, register_student


@register_student("slow")
class Slow(Student):
    has_scale = True

    def member_loss(self, outputs, teacher):
        for _ in range(60):
            time.sleep(0.1 if os.path.exists("slow") else 0)
        return ((teacher - outputs.log_probs).abs() / outputs.log_scale.exp()).sum()

    def noise(self, samples, vocabulary_size, generator):
        import torch

        return torch.randn(samples, vocabulary_size, generator=generator)
"""
TIMES = {"training_time", "device_hours"}


def without_times(table):
    return [{name: cell for name, cell in row.items() if name not in TIMES} for row in table]


def test_two_ranks_and_the_driver_each_run_out_of_time_twice(workspace, cluster, tmp_path):
    config = toy.tiny_config(compare=["slow"], engine={"device": "cpu"}, plugins="slow.py")
    config["training"] |= {"epochs": 2, "max_tokens": 150}
    config["systems"] = {
        "snapshot_ensemble": {"members": 1},
        "slow": {"like": "spa_laplace", "student": "slow", "epochs": 3},
    }
    space = workspace(config)
    (space.folder / "slow.py").write_text(SLOW_STUDENT)
    space.run(space.target("slow/seed1/store1"))
    config["engine"]["cpu_ranks"] = 2
    space.configure(config)
    unbroken = space.copied_to(tmp_path.with_name("unbroken"))
    expected = unbroken.start("run", "--scheduler=greedy", "quality", "detection")

    space.use_slurm_profile(retries=0)
    (space.folder / "slow").touch()
    # A driver that forced the training again whenever it came back would never finish.
    options = ["quality", "detection", "--forcerun", "train_student"]
    options += ["--set-resources", "train:runtime=2", "train:gpu=2"]
    driver = cluster.submit("--time=1", "slurm/driver.sbatch", *options, cwd=space.folder)
    driver_log = space.folder / f"driver-{driver}.log"

    def while_driver_lives(condition):
        value = wait_for(lambda: driver not in cluster.queue() or condition(), 600, 1)
        assert driver in cluster.queue(), driver_log.read_text()[-5000:]
        return value

    (training,) = while_driver_lives(lambda: cluster.queue("--partition=gpu"))
    (space.folder / "config.yaml").write_text("name: edited-during-the-run\n")
    while_driver_lives(lambda: min(cluster.restarts(driver), cluster.restarts(training)) >= 2)
    (space.folder / "slow").unlink()
    wait_for(lambda: driver not in cluster.queue(), 900, 1)

    log = driver_log.read_text()
    assert "JobState=COMPLETED" in cluster.describe(driver), log[-5000:]
    assert log.count("asks to be requeued") >= 2 and f"Adopted SLURM job(s) {training}." in log
    assert "--signal" not in (space.folder / "slurm" / "config.yaml").read_text()
    jobs = re.findall(r"JobState=(\w+).*Comment=rule_(\w+?)_wildcards", cluster.describe())
    assert {state for state, _ in jobs} == {"COMPLETED"}
    assert [rule for _, rule in jobs].count("train_student") == 1

    output, _ = expected.communicate()
    assert expected.returncode == 0, output[-5000:]
    curves = [run.read("models/slow-*/curves.json") for run in (space, unbroken)]
    assert curves[0]["updates"] == curves[1]["updates"] and curves[0]["ranks"] == 2
    for table in ("quality", "detection"):
        assert without_times(space.table(table)) == without_times(unbroken.table(table))
