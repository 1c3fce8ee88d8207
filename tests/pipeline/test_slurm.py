"""A tiny experiment on a real SLURM, driven from a batch job with no network, and disturbed in four ways."""

import re
import shutil
import subprocess

import pytest
import yaml

import toy
from cluster import local_cluster, wait_for, why_not
from workspace import BIN, ROOT, Workspace

pytestmark = [
    pytest.mark.driver,
    pytest.mark.slow,
    pytest.mark.skipif(bool(why_not()), reason=str(why_not())),
]


def test_an_experiment_survives_a_cancel_a_preemption_a_requeue_and_the_time_limit_signal(tmp_path):
    config = toy.tiny_config(
        compare=["spa_laplace"], tables=["quality", "detection"], engine={"device": "cpu"}
    )
    config["training"] |= {"epochs": 16, "save_minutes": 0.02}
    config["systems"]["snapshot_ensemble"] = {"members": 1}
    space = Workspace(tmp_path, config)
    shutil.copytree(ROOT / "slurm", tmp_path / "slurm")
    profile = yaml.safe_load((tmp_path / "slurm" / "config.yaml").read_text())
    profile |= {
        "slurm-init-seconds-before-status-checks": 1,
        "seconds-between-status-checks": 1,
        "set-threads": {"train": 1},
        "retries": 3,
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
            return slurm(
                "squeue", "-h", "-o", "%i", *(["-j", job] if job else ["-p", "gpu", "-t", "R"])
            ).strip()

        def saved():
            return [
                path.stat().st_mtime_ns for path in space.results.glob("models/standard-*/state.pt")
            ]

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
        preempted = training_job()
        node = slurm("squeue", "-h", "-o", "%N", "-j", preempted).strip()
        slurm("sbatch", "-p", "urgent", "-w", node, "--exclusive", "--wrap", "true")
        wait_for(lambda: "JobState=PREEMPTED" in slurm("scontrol", "show", "job", preempted), 120)
        (tmp_path / "config.yaml").write_text("name: edited-while-jobs-wait\n")
        slurm("scontrol", "requeue", job := training_job())
        release(job)
        slurm("scancel", "--signal=URG", training_job())
        release(job)
        wait_for(lambda: not running(driver), 900, 1)
        jobs = slurm("scontrol", "--oneliner", "show", "job").splitlines()

    assert "JobState=COMPLETED" in next(
        line for line in jobs if line.startswith(f"JobId={driver} ")
    ), log.read_text()[-5000:]
    assert (
        f"SLURM pre-empted job {preempted}" in log.read_text()
        and "trying to guess" not in log.read_text()
    )
    assert "Restarts=2" in next(line for line in jobs if line.startswith(f"JobId={job} "))
    assert float(space.table("quality")[0]["bleu"]) > 8 and (space.results / "report.html").exists()
    numbers = [update[0] for update in space.read("models/standard-*/curves.json")["updates"]]
    assert numbers == list(range(len(numbers)))
    kinds = [(re.search(r"Comment=(\S+)", line), line) for line in jobs]
    gpu = [
        line for kind, line in kinds if kind and re.search("train|store|decode|calibrate", kind[1])
    ]
    assert len(gpu) == len([line for line in jobs if "Partition=gpu" in line]) >= 7
    assert all(
        re.search(r"TresPerJob=gres.gpu:1\b", line) and "Partition=gpu" in line for line in gpu
    )
    assert (
        "was given a GPU, but engine.device is cpu"
        in next(space.results.glob("logs/models/*.log")).read_text()
    )


def test_two_gpus_wait_for_one_node_and_gres_is_understood(tmp_path):
    config = toy.tiny_config(compare=["standard"], engine={"device": "cpu"})
    config["training"]["epochs"] = 1
    space = Workspace(tmp_path, config)
    space.run("prepare")
    profile = shutil.copytree(ROOT / "slurm", tmp_path / "slurm") / "config.yaml"
    profile.write_text(profile.read_text() + "slurm-init-seconds-before-status-checks: 1\n")
    changes = ["train:gpu=2", "decode:gpu=0", "decode:gres=gpu:1"]
    (job,) = re.findall(r"output: (\S+/records/\S+)", space.run("-n", "quality"))

    with local_cluster() as space.variables:

        def slurm(*command):
            return subprocess.run(
                command, env=space.variables, cwd=tmp_path, capture_output=True, text=True
            ).stdout

        others = [
            slurm(
                "sbatch", "--parsable", "-p", "gpu", "-w", node, "--gpus=1", "--wrap", "sleep 900"
            ).strip()
            for node in ("gpu1", "gpu2")
        ]
        wait_for(lambda: len(slurm("squeue", "-h", "-t", "R").splitlines()) == 2)
        spread = slurm("sbatch", "--parsable", "-p", "gpu", "--gpus=2", "--wrap", "true").strip()
        wait_for(
            lambda: "NodeList=gpu[1-2]" in slurm("scontrol", "show", "job", spread)
        )  # what must not happen to ours
        driver = space.start("run", job, "--profile", "slurm", "--set-resources", *changes)
        waiting = wait_for(
            lambda: re.findall(r"(\d+) Resources", slurm("squeue", "-h", "-o", "%i %r")), 200
        )[0]
        slurm("scancel", others[1])
        output, _ = driver.communicate()
        assert driver.returncode == 0, output[-5000:]
        assert " NodeList=gpu2\n" in slurm("scontrol", "show", "job", waiting)
        decoding = slurm("scontrol", "--oneliner", "show", "job").splitlines()[-1]
        assert re.search(r"TresPerNode=gres.gpu:1", decoding) and "TresPerJob" not in decoding
    assert "was given a GPU" in next(space.results.glob("logs/records/*.log")).read_text()
