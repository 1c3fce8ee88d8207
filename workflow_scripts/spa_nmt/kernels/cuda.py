"""Every call into `torch.cuda`.

Most tests run without a GPU, so the lines that only a GPU reaches are kept together here, where
they can be checked against torch's source. A test keeps `torch.cuda` out of every other file.
"""

import re

import torch

from spa_nmt.common.errors import SpaError

OutOfMemory = torch.cuda.OutOfMemoryError

_DEVICE_NAME = re.compile(r"cpu|cuda(:(?P<index>0|[1-9][0-9]*))?")


def choose_device(name: str) -> torch.device:
    """Returns the device called `auto`, `cpu`, `cuda` or `cuda:N`. A GPU always has an index.

    A GPU that was asked for and does not work is an error, never a silent run on the CPU.
    """
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    parts = _DEVICE_NAME.fullmatch(name)
    if not parts:
        raise SpaError(f"Unknown device '{name}'. Choose auto, cpu, cuda or cuda:N.")
    if name == "cpu":
        return torch.device("cpu")

    if not torch.cuda.is_available():
        cause = "finds no usable GPU" if torch.version.cuda else "is built without CUDA"
        raise SpaError(
            f"A GPU was asked for, but torch {torch.__version__} {cause}. Check the driver with "
            "nvidia-smi, or choose the CPU (engine.device: cpu in a config, --device cpu for a "
            "command)."
        )
    if parts["index"] is None:
        return torch.device("cuda", torch.cuda.current_device())
    index = int(parts["index"])
    count = torch.cuda.device_count()
    if index >= count:
        raise SpaError(f"There is no {name}: this machine shows {count} GPU(s), counted from 0.")
    return torch.device("cuda", index)


def _index(gpu: torch.device) -> int:
    """Some versions of torch refuse a device that has no index, and all of them take a number."""
    return torch.cuda.current_device() if gpu.index is None else gpu.index


def gpu_name(gpu: torch.device) -> str:
    return torch.cuda.get_device_name(_index(gpu))


def total_memory(gpu: torch.device) -> int:
    """Returns the size of the GPU's memory, in bytes."""
    _, total = torch.cuda.mem_get_info(_index(gpu))
    return total


def free_memory(gpu: torch.device) -> int:
    """Returns the bytes that new tensors can take: those unclaimed, and those in torch's cache."""
    index = _index(gpu)
    unclaimed, _ = torch.cuda.mem_get_info(index)
    cached = torch.cuda.memory_reserved(index) - torch.cuda.memory_allocated(index)
    return unclaimed + cached


def peak_memory(gpu: torch.device) -> int:
    """Returns the most bytes that this process's tensors have held on the GPU at one time."""
    return torch.cuda.max_memory_allocated(_index(gpu))


def prepare_for_training(device: torch.device) -> None:
    """Makes a GPU the one that fairseq's `.cuda()` means, and lets its fp32 products use TF32."""
    if device.type == "cuda":
        torch.cuda.set_device(_index(device))
        torch.backends.cuda.matmul.allow_tf32 = True


def synchronize(device: torch.device) -> None:
    """Waits until a GPU has done all that it was given. A CPU has nothing to wait for."""
    if device.type == "cuda":
        torch.cuda.synchronize(_index(device))
