"""Timing, peak memory, and the rows of the results."""

import multiprocessing
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


@dataclass
class Result:
    work: str
    value: float
    unit: str
    target: str = ""  # such as ">= 1.4"
    peak_memory_mb: float | None = None

    @property
    def met(self) -> str:
        if not self.target:
            return ""
        relation, bound = self.target.split()
        return "yes" if (self.value >= float(bound) if relation == ">=" else self.value <= float(bound)) else "no"


def fastest(action: Callable[[], Any], repeats: int, clock: Callable[[], float] = time.process_time) -> float:
    """CPU-seconds. The least of several runs is the one that a shared machine disturbed least."""
    times = []
    for _ in range(repeats):
        started = clock()
        action()
        times.append(clock() - started)
    return min(times)


def _with_peak(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, float]:
    value = function(*arguments)
    return value, int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def isolated(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The function's value, and the peak memory in MB of a fresh process that ran nothing else."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, arguments).result()


def spa(folder: Path, *arguments: Any) -> tuple[float, float]:
    """CPU-seconds that the command and its jobs took, and the peak memory in MB of its largest process."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command: Sequence[str] = [str(ROOT / ".venv" / "bin" / "spa"), *map(str, arguments)]
    with (folder / "spa.log").open("wb") as log:
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log).pid, 0)
    if status:
        raise RuntimeError((folder / "spa.log").read_text()[-2000:])
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
