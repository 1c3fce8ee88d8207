"""Loads the library that suits this processor: the wheel's, or in a checkout one that is compiled into the cache."""

import ctypes
import os
import platform
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from spa_nmt.backends.native.compiling import FOLDER, PROCESSORS, compile_library, library_name
from spa_nmt.backends.native.structures import SIGNATURES
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic
from spa_nmt.common.locations import cache_root
from spa_nmt.common.progress import log


def processors() -> list[str]:
    """The builds that run here, best first. SPA_CPU=avx2 leaves out the others."""
    if (chosen := os.environ.get("SPA_CPU", "").lower()) not in ("", *PROCESSORS):
        raise SpaError(f"SPA_CPU is '{chosen}'. Choose {' or '.join(PROCESSORS)}, or unset it.")
    if (platform.system(), platform.machine()) != ("Linux", "x86_64") or os.environ.get(
        "SPA_KERNELS"
    ) == "0":
        return []
    with open("/proc/cpuinfo") as lines:
        flags = set(next((line for line in lines if line.startswith("flags")), "").split())
    return [
        name
        for name, needed in PROCESSORS.items()
        if flags.issuperset(needed) and chosen in ("", name)
    ]


def _opened(folder: Path, processor: str, precision: str) -> ctypes.CDLL:
    if not (path := folder / library_name(processor, precision)).exists():
        with atomic(path) as partial:
            compile_library(processor, precision, partial)
    found = ctypes.CDLL(str(path))
    for name, arguments in SIGNATURES.items():
        getattr(found, name).argtypes, getattr(found, name).restype = arguments, ctypes.c_int64
    return found


@cache
def library(processor: str, precision: str) -> ctypes.CDLL | None:
    try:
        try:
            built = (FOLDER / library_name(processor, precision)).exists()
            return _opened(FOLDER if built else cache_root() / "kernels", processor, precision)
        except (OSError, RuntimeError):  # a cache that is read-only or damaged, or no home folder
            with tempfile.TemporaryDirectory() as folder:
                return _opened(Path(folder), processor, precision)
    except OSError as error:
        log.warning(
            f"Warning: decoding with torch, which is slower, for want of the native decoder ({error}). "
            "Install our wheel or a C compiler; `--backend torch` does without it silently."
        )
        return None


def aligned(size: int) -> np.ndarray:
    """Zeroed bytes that start on a cache line."""
    space = np.zeros(size + 64, np.uint8)
    return space[-space.ctypes.data % 64 :][:size]
