"""Timing, peak memory, and the rows of the results."""

import logging
import multiprocessing
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
# A process inherits the peak memory of the one that starts it, so a command is started from a small one.
USAGE = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=sys.stderr).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(bool(status))
"""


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
        return (
            "yes"
            if (self.value >= float(bound) if relation == ">=" else self.value <= float(bound))
            else "no"
        )


def fastest(
    action: Callable[[], Any], repeats: int, clock: Callable[[], float] = time.process_time
) -> float:
    """CPU-seconds. The least of several runs is the one that a shared machine disturbed least."""
    times = []
    for _ in range(repeats):
        started = clock()
        action()
        times.append(clock() - started)
    return min(times)


def _with_peak(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, float]:
    logging.disable(logging.INFO)  # fairseq's notes and deprecations would bury the results
    warnings.simplefilter("ignore")
    value = function(*arguments)
    return value, int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def isolated(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The function's value, and the peak memory in MB of a fresh process that ran nothing else."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, arguments).result()


def spa(folder: Path, *arguments: Any) -> tuple[float, float]:
    """CPU-seconds that the command and its jobs took, and the peak memory in MB of its largest process."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, "-c", USAGE, ROOT / ".venv" / "bin" / "spa", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    seconds, memory = map(float, done.stdout.split())
    return seconds, memory
