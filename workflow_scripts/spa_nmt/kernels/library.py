"""Compiles the C files beside this one, once for each kind of processor, and calls them."""

import ctypes
import os
import platform
import shlex
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch import Tensor

from spa_nmt.common.files import atomic, file_hash, value_hash
from spa_nmt.common.locations import cache_root
from spa_nmt.common.progress import log

FOLDER = Path(__file__).parent
# Not -ffast-math, which would undo the rounding in exp and hide a NaN.
FLAGS = ("-O3", "-shared", "-fPIC", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast")
OPTIONAL_FLAGS = (("-march=native", "-fopenmp"), ("-march=native", "-fopenmp-simd"))


def _processor() -> list[str]:
    """A cluster's nodes share a home folder, but not their instruction sets."""
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    return [
        platform.machine(),
        *sorted({line for line in lines if line.startswith(("flags", "Features"))}),
    ]


def _compile(path: Path) -> None:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    with atomic(path) as partial:
        for optional in OPTIONAL_FLAGS:
            command = [
                *compiler,
                *FLAGS,
                *optional,
                *map(str, sorted(FOLDER.glob("*.c"))),
                "-o",
                str(partial),
                "-lm",
            ]
            if not (
                done := subprocess.run(command, capture_output=True, text=True, errors="replace")
            ).returncode:
                return
        raise OSError(f"{compiler[0]} failed: {done.stderr.strip()[-200:]}")


def _load(folder: Path) -> ctypes.CDLL:
    sources = [file_hash(path) for path in sorted(FOLDER.glob("*.[ch]"))]
    path = folder / f"{value_hash([sources, FLAGS, _processor(), platform.libc_ver()])[:16]}.so"
    if not path.exists():
        _compile(path)
    return ctypes.CDLL(str(path))


@cache
def library() -> ctypes.CDLL | None:
    try:
        try:
            return _load(cache_root() / "kernels")
        except (OSError, RuntimeError):  # a cache that is read-only or damaged, or no home folder
            with tempfile.TemporaryDirectory() as folder:
                return _load(Path(folder))
    except OSError as error:
        log.warning(
            f"Warning: running without the CPU kernels, which is slower ({error}). "
            "Install a C compiler or name one in CC; SPA_KERNELS=0 does without them silently."
        )
        return None


def fusable(*tensors: Tensor) -> bool:
    suited = all(x.is_cpu and x.dtype == torch.float32 and x.is_contiguous() for x in tensors)
    return suited and os.environ.get("SPA_KERNELS") != "0" and library() is not None


def scratch(rows: int, vocabulary_size: int) -> Tensor:
    return torch.empty(torch.get_num_threads(), rows, vocabulary_size, dtype=torch.float32)


Argument: TypeAlias = int | float | Tensor | list[Tensor] | None


def _converted(value: Argument) -> Any:
    if isinstance(value, list):
        return (ctypes.c_void_p * len(value))(*map(_converted, value))
    if isinstance(value, Tensor):
        assert (
            value.is_cpu and value.is_contiguous() and value.dtype in (torch.float32, torch.int64)
        )
        return ctypes.c_void_p(value.data_ptr())
    return (
        None
        if value is None
        else ctypes.c_int64(value)
        if isinstance(value, int)
        else ctypes.c_double(value)
    )


def call(name: str, *arguments: Argument) -> None:
    """Passes the number of threads, then an int as int64_t, a float as double, and a tensor as a pointer."""
    getattr(library(), name)(*map(_converted, (torch.get_num_threads(), *arguments)))
