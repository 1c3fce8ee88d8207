"""A training job: one process, or several ranks under torchrun."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

from spa_nmt.common.artefacts import CURVES, STATE, STOP
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import read_json, write_json
from spa_nmt.common.imports import lasting
from spa_nmt.common.progress import log
from spa_nmt.pipeline.stages.devices import device_name, job_device, slow_bf16
from spa_nmt.pipeline.stages.storing import store_identity
from spa_nmt.pipeline.stages.task import Result, Task
from spa_nmt.students.store.layout import FILE
from spa_nmt.training.run import Interrupted, Run

REQUEUE_PATIENCE = 60  # seconds for SLURM to end a job that it has agreed to requeue


def _describe(task: Task) -> Run:
    stores, objective = task.get("stores", []), task["objective"]
    if task.get("choice"):
        objective = objective | {
            k: v for k, v in task.result(task["choice"])["chosen"].items() if k != "average"
        }
    shards = [str(task.path(f"{shard}/{FILE}")) for shard in stores]
    return Run(
        folder=str(task.folder),
        data=str(task.path(task["corpus"])),
        seed=task["seed"],
        optimiser=task["optimiser"],
        schedule=task["schedule"],
        objective=objective,
        architecture=task.get("architecture"),
        start=task.get("start") and str(task.path(task["start"])),
        continues=task.get("continues") and str(task.path(task["continues"])),
        teachers=[] if stores else [str(task.path(ref)) for ref in task.get("teachers", [])],
        store={"shards": shards, "identity": asdict(store_identity(task))} if stores else None,
        plugins=list(map(str, task.plugin_paths())),
        device=task.device,
        threads=task.threads,
        save_seconds=60 * task.config["training"]["save_minutes"],
        label=task.job.label,
        events=str(task.root / "tensorboard" / task.folder.name),
    )


def _torchrun(run: Run, ranks: int) -> None:
    described = Path(run.folder) / "run.json"
    run.threads = max(1, run.threads // ranks)
    write_json(described, asdict(run))
    # One node, so the ranks meet on the loopback interface, at a port that the system picks.
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, "-m", "torch.distributed.run", *meeting, f"--nproc-per-node={ranks}"]
    failed = subprocess.run([*command, "-m", "spa_nmt.training", str(described)]).returncode
    described.unlink()
    if (cause := described.with_suffix(".error")).exists():
        message = cause.read_text()
        cause.unlink()
        raise SpaError(message)
    if failed:
        raise SpaError("A rank of the training failed; its traceback is in the job's log.")
    if not (Path(run.folder) / CURVES).exists():
        raise Interrupted


def _requeue(task: Task) -> None:
    if job := os.environ.get("SLURM_JOB_ID"):
        log.info(
            f"{task.job.label}: saved before the time limit; asking SLURM to requeue job {job}"
        )
        if subprocess.run(["scontrol", "requeue", job]).returncode == 0:
            time.sleep(REQUEUE_PATIENCE)
    raise SpaError("Stopped by the time-limit signal after saving. Run again to continue.")


def train(task: Task) -> Result:
    for name in (STOP, CURVES):
        (task.folder / name).unlink(missing_ok=True)
    signal.signal(signal.SIGURG, lambda *_: (task.folder / STOP).touch())
    device, run = job_device(task), _describe(task)
    run.device_name = device_name(device)
    if run.optimiser["precision"] == "bf16" and slow_bf16(device):
        log.warning(
            "Warning: this CPU has no bf16 instructions, so training may take over ten times as long. "
            "Set `training.precision: fp32`."
        )
    ranks = max(1, task.gpus) if device.type == "cuda" else task.config["engine"]["cpu_ranks"]
    try:
        if ranks > 1:
            _torchrun(run, ranks)
        else:
            with lasting():
                from spa_nmt.training.loop import train as train_here

            train_here(run)
    except Interrupted:
        _requeue(task)
    curves = read_json(task.folder / CURVES)
    own = {task.job.name: {"seconds": curves["seconds"], "devices": curves["devices"]}}
    parents = [
        ref
        for ref in (task.get("start"), *task.get("teachers", []), *task.get("stores", []))
        if ref
    ]
    # Resuming needs these until the result is written. The next cycle needs this one's optimiser.
    scratch = [STOP, *(path.name for path in task.folder.glob("epoch*.pt"))]
    scratch += [] if task["schedule"]["schedule"] == "triangular" else [STATE]
    return {
        "spent": task.spent(parents) | own,
        "valid_nll": curves["validation"][curves["kept_epoch"] - 1][1],
        "scratch": scratch,
    }
