"""Measures the time and the memory that a job uses, for the summary of a preflight."""

import resource
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from spa_nmt.pipeline.plan.usage import Usage

_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def _core_seconds() -> float:
    """Returns how long this process and its finished children have kept a core busy."""
    uses = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(use.ru_utime + use.ru_stime for use in uses)


def _peak_bytes(processes: int) -> int:
    return resource.getrusage(processes).ru_maxrss * _BYTES_PER_RSS_UNIT


class Meter:
    """Starts when it is made. A stage tells it what it cannot see for itself."""

    def __init__(self) -> None:
        self._usage = Usage()
        self._wall_start = time.monotonic()
        self._core_start = _core_seconds()
        self._gpu_peak: Callable[[], int] | None = None
        self._ranks = 1

    @property
    def device_name(self) -> str:
        return self._usage.device

    def use_device(self, name: str, gpu_peak: Callable[[], int] | None) -> None:
        """For a GPU, `gpu_peak` returns the most bytes that have been in use on it."""
        self._usage.device = name
        self._gpu_peak = gpu_peak

    def add_ranks(self, count: int, peak_gpu_bytes: int) -> None:
        """Notes that training ran in so many processes, each on a device of its own."""
        self._ranks = count
        self._usage.peak_gpu_bytes = peak_gpu_bytes

    def add_work(self, tokens: float, device_seconds: float) -> None:
        self._usage.tokens += tokens
        self._usage.token_seconds += device_seconds

    @contextmanager
    def working(self) -> Iterator[None]:
        """Times work that grows with the text. Report its tokens with `count_tokens`."""
        start = self._device_seconds()
        yield
        self._usage.token_seconds += self._device_seconds() - start

    def count_tokens(self, tokens: int) -> None:
        self._usage.tokens += tokens

    def _device_seconds(self) -> float:
        if self._gpu_peak:
            return (time.monotonic() - self._wall_start) * self._ranks
        return _core_seconds() - self._core_start

    def usage(self) -> Usage:
        """Returns what the job has used so far."""
        usage = self._usage
        usage.wall_seconds = time.monotonic() - self._wall_start
        usage.device_seconds = self._device_seconds()
        usage.peak_bytes = _peak_bytes(resource.RUSAGE_SELF)
        if self._ranks > 1:  # the system reports only the largest child
            usage.peak_bytes += self._ranks * _peak_bytes(resource.RUSAGE_CHILDREN)
        if self._gpu_peak:
            usage.peak_gpu_bytes = max(usage.peak_gpu_bytes, self._gpu_peak())
        return usage
