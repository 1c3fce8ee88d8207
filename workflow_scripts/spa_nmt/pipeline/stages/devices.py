"""The device that a job computes on."""

import platform
import re
from pathlib import Path

import torch

from spa_nmt.common.progress import log
from spa_nmt.kernels.tensors import choose_device
from spa_nmt.pipeline.stages.task import Task


def job_device(task: Task) -> torch.device:
    torch.set_num_threads(task.threads)
    if task.gpus and task.device == "cpu":
        log.warning(
            f"Warning: {task.job.label} was given a GPU, but engine.device is cpu, so it runs on the CPU."
        )
    return choose_device(task.device)


def slow_bf16(device: torch.device) -> bool:
    """An x86 processor without the instructions for bf16 emulates them."""
    return (
        device.type == "cpu"
        and platform.machine() == "x86_64"
        and not torch.cpu._is_avx512_bf16_supported()
    )


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    described = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", described.read_text()) if described.exists() else None
    return f"CPU, {model[1] if model else platform.machine()}, {torch.get_num_threads()} thread(s)"
