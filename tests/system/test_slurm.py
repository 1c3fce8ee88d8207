"""A tiny experiment on a real SLURM, driven from a batch job with no network, and disturbed in three ways."""

import re
import shutil
import subprocess

import pytest
import yaml

import toy
from cluster import local_cluster, wait_for, why_not
from workspace import BIN, ROOT, Workspace

pytestmark = pytest.mark.skipif(bool(why_not()), reason=str(why_not()))


def test_an_experiment_survives_a_cancel_a_requeue_and_the_time_limit_signal(tmp_path):
    config = toy.tiny_config(compare=["spa_laplace"], tables=["quality", "detection"], engine={"device": "cpu"})
    config["training"] |= {"epochs": 12, "save_minutes": 0.02}
    config["systems"]["snapshot_ensemble"] = {"members": 1}
    space = Workspace(tmp_path, config)
    shutil.copytree(ROOT / "slurm", tmp_path / "slurm")
    profile = yaml.safe_load((tmp_path / "slurm" / "config.yaml").read_text())
    profile |= {
        "slurm-init-seconds-before-status-checks": 1,
        "seconds-between-status-checks": 1,
        "set-threads": {"train": 1},
    }
    (tmp_path / "slurm" / "config.yaml").write_text(yaml.safe_dump(profile))
    space.command("fetch", "--profile", "slurm")

    with local_cluster() as variables:
        variables["PATH"] = f"{BIN}:{variables['PATH']}"
        variables.pop("PYTHONPATH", None)

        def slurm(*command):
            return subprocess.run(
                command, env=variables, cwd=tmp_path, capture_output=True, text=True, check=True
            ).stdout

        def running(job=None):
            return slurm("squeue", "-h", "-o", "%i", *(["-j", job] if job else ["-p", "gpu", "-t", "R"])).strip()

        def saved():
            return [path.stat().st_mtime_ns for path in space.results.glob("models/standard-*/state.pt")]

        def training_job():
            """The id of the standard run, once it has saved again."""
            before = saved()
            wait_for(lambda: saved() != before or not running(driver), 300, 0.05)
            assert running(driver), log.read_text()[-5000:]
            return running()

        def release(job):
            """SLURM holds a requeued job back for two minutes."""
            wait_for(lambda: "JobState=PENDING" in slurm("scontrol", "show", "job", job))
            slurm("scontrol", "update", f"JobId={job}", "StartTime=now")

        driver = slurm("sbatch", "--parsable", "slurm/driver.sbatch").strip()
        log = tmp_path / f"driver-{driver}.log"
        slurm("scancel", cancelled := training_job())
        wait_for(lambda: not running(cancelled))
        (tmp_path / "config.yaml").write_text("name: edited-while-jobs-wait\n")
        slurm("scontrol", "requeue", job := training_job())
        release(job)
        slurm("scancel", "--signal=URG", training_job())
        release(job)
        wait_for(lambda: not running(driver), 900, 1)
        jobs = slurm("scontrol", "--oneliner", "show", "job").splitlines()

    assert "JobState=COMPLETED" in next(line for line in jobs if line.startswith(f"JobId={driver} ")), log.read_text()[
        -5000:
    ]
    assert "Restarts=2" in next(line for line in jobs if line.startswith(f"JobId={job} "))
    assert float(space.table("quality")[0]["bleu"]) > 8 and (space.results / "report.html").exists()
    numbers = [update[0] for update in space.read("models/standard-*/curves.json")["updates"]]
    assert numbers == list(range(len(numbers)))
    kinds = [(re.search(r"Comment=(\S+)", line), line) for line in jobs]
    gpu = [line for kind, line in kinds if kind and re.search("train|store|decode|calibrate", kind[1])]
    assert len(gpu) == len([line for line in jobs if "Partition=gpu" in line]) >= 7
    assert all(re.search(r"TresPerJob=gres.gpu:1\b", line) and "Partition=gpu" in line for line in gpu)
    assert "was given a GPU, but engine.device is cpu" in next(space.results.glob("logs/models/*.log")).read_text()
