"""Helpers for [tokens, vocabulary] tensors, and the choice of device."""

import math
import re
import time
from collections.abc import Iterator

import torch
from torch import Tensor

from spa_nmt.common.errors import SpaError

CACHE_ELEMENTS = 1 << 17  # a few fp32 tensors of this size stay in one core's cache


def choose_device(name: str) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`. CUDA that was asked for and does not work is an error."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d*))?", name):
        raise SpaError(f"Unknown device '{name}'. Choose auto, cpu, cuda or cuda:N.")
    if name != "cpu" and not torch.cuda.is_available():
        cause = "finds no usable GPU" if torch.version.cuda else "is built without CUDA"
        raise SpaError(
            f"A GPU was asked for, but torch {torch.__version__} {cause}. Check the driver with nvidia-smi, "
            "or choose the CPU (engine.device: cpu in a config, --device cpu for a command)."
        )
    if int(name.partition(":")[2] or -1) >= torch.cuda.device_count():
        raise SpaError(
            f"There is no {name}: this machine shows {torch.cuda.device_count()} GPU(s), counted from 0."
        )
    return torch.device(name)


def device_clock(device: torch.device) -> float:
    """Seconds of the device's time. A CPU's are its busy seconds for each thread, so waiting does not count."""
    return (
        time.process_time() / torch.get_num_threads() if device.type == "cpu" else time.monotonic()
    )


def spans(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def block_rows(width: int, device: torch.device) -> int:
    """How many rows to treat at once in element-wise work: a cache's worth on a CPU, many on a GPU."""
    return max(1, (CACHE_ELEMENTS if device.type == "cpu" else 1 << 25) // width)


def top_k(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`values.topk(k)` for [n, V]. The k largest lie in the k groups with the largest maxima."""
    rows, width = values.shape
    size = math.gcd(width, 16)
    groups = width // size
    if values.is_cuda or size < 4 or groups < 4 * k:
        return values.topk(k)
    best = values.view(rows, size, groups).amax(1).topk(k, sorted=False).indices  # [n, k]
    ids = (best[:, None, :] + torch.arange(0, width, groups)[:, None]).flatten(1)  # [n, size * k]
    top, places = values.gather(1, ids).topk(k)
    return top, ids.gather(1, places)


def chunk_rows(width: int, device: torch.device, small: bool = False) -> int:
    """How many rows to send through an output layer at once: enough for an efficient product, and no more.

    Without a gradient to accumulate, a CPU does as well on `small` chunks, whose memory the allocator reuses.
    """
    if device.type != "cpu":
        return max(1, (1 << 26) // width)
    return max(1, min(512, (1 << 24) // width) // (4 if small else 1))
