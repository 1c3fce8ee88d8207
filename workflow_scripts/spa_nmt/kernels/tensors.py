"""Helpers for [tokens, vocabulary] tensors, and a clock for the device that holds them."""

import math
import time
from collections.abc import Iterator

import torch
from torch import Tensor

CPU_BLOCK_ELEMENTS = 1 << 17  # a few fp32 tensors of this size stay in one core's cache
GPU_BLOCK_ELEMENTS = 1 << 25
CPU_CHUNK_ELEMENTS = 1 << 24
GPU_CHUNK_ELEMENTS = 1 << 26
CPU_CHUNK_ROWS = 512  # a CPU's matrix product gains nothing from more


def device_clock(device: torch.device) -> float:
    """Returns a time in seconds, for measuring how long the device has worked.

    A CPU's clock counts the busy seconds of each thread, so waiting for other programs is left out.
    """
    if device.type == "cpu":
        return time.process_time() / torch.get_num_threads()
    return time.monotonic()


def spans(count: int, size: int) -> Iterator[slice]:
    """Cuts `count` rows into slices of at most `size`."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def block_rows(width: int, device: torch.device) -> int:
    """Returns how many rows of this width to treat at once in element-wise work."""
    elements = CPU_BLOCK_ELEMENTS if device.type == "cpu" else GPU_BLOCK_ELEMENTS
    return max(1, elements // width)


def chunk_rows(width: int, device: torch.device, small: bool = False) -> int:
    """Returns how many rows to send at once through an output layer of this width.

    That is enough for an efficient product, and no more. Without a gradient to accumulate, a CPU
    does as well on `small` chunks, whose memory the allocator reuses.
    """
    if device.type != "cpu":
        return max(1, GPU_CHUNK_ELEMENTS // width)
    rows = min(CPU_CHUNK_ROWS, CPU_CHUNK_ELEMENTS // width)
    if small:
        rows //= 4
    return max(1, rows)


def top_k(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Returns `values.topk(k)` for [n, V], sooner than torch does on a CPU.

    The columns are dealt into groups. The k largest values lie in the k groups with the largest
    maxima, so only those groups are searched.
    """
    rows, width = values.shape
    group_size = math.gcd(width, 16)
    groups = width // group_size
    if not values.is_cpu or group_size < 4 or groups < 4 * k:
        return values.topk(k)
    maxima = values.view(rows, group_size, groups).amax(1)  # [n, groups]
    best_groups = maxima.topk(k, sorted=False).indices  # [n, k]
    offsets = torch.arange(0, width, groups)  # of a group's columns
    candidates = (best_groups[:, None, :] + offsets[:, None]).flatten(1)  # [n, group_size * k]
    top, places = values.gather(1, candidates).topk(k)
    return top, candidates.gather(1, places)
