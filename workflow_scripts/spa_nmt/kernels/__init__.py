"""What is closest to the hardware: C for the CPU, and the calls that only a GPU reaches."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name not in ("call", "fusable", "scratch"):
        raise AttributeError(name)
    return getattr(import_module("spa_nmt.kernels.fused"), name)
