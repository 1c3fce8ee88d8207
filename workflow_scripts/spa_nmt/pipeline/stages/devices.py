"""Chooses and names the device that a job computes on."""

import platform
import re
from functools import partial
from pathlib import Path

import torch

from spa_nmt.common.progress import log
from spa_nmt.kernels import cuda
from spa_nmt.pipeline.stages.task import Task

_CPU_INFO = Path("/proc/cpuinfo")


def job_device(task: Task) -> torch.device:
    """Also sets the number of torch's threads, and tells the task's meter of the device."""
    torch.set_num_threads(task.threads)
    if task.gpus and task.device == "cpu":
        log.warning(
            f"Warning: {task.job.label} was given a GPU, but engine.device is cpu, "
            "so it runs on the CPU."
        )
    device = cuda.choose_device(task.device)
    gpu_peak = partial(cuda.peak_memory, device) if device.type == "cuda" else None
    task.meter.use_device(device_name(device), gpu_peak)
    return device


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return cuda.gpu_name(device)
    return f"CPU, {_processor_name()}, {torch.get_num_threads()} thread(s)"


def _processor_name() -> str:
    description = _CPU_INFO.read_text() if _CPU_INFO.exists() else ""
    match = re.search(r"model name\s*: (?P<name>.*)", description)
    return match["name"] if match else platform.machine()
